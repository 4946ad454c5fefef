"""Checks that the site file's sections agree with one another."""

from collections.abc import Iterator

from trimtab.site.document import Place
from trimtab.site.fields import did_you_mean
from trimtab.site.settings import Site

Faults = Iterator[tuple[Place, str]]


def broken_references(site: Site) -> Faults:
    if not site.sensors and not site.controllers:
        yield ("sensors",), "there is nothing to run; add a sensor or a controller"
    yield from _tags(site)
    yield from _servers(site)
    yield from _written_nodes(site)
    for name, controller in site.controllers.items():
        if name in site.sensors:
            yield ("controllers", name), "a sensor has this name too; rename one"
        for tag in controller.tag_names():
            if tag not in site.tags:
                yield ("controllers", name), f"{tag!r} is not under `tags`. {did_you_mean(tag, site.tags)}"


def _tags(site: Site) -> Faults:
    owners = {name: name for name in site.tags}
    for name, tag in site.tags.items():
        if not tag.opcua and not site.mqtt:
            yield ("tags", name), "this tag needs a broker; add `mqtt: {host: ...}` to the file"
        for alias in tag.aliases:
            if owners.setdefault(alias, name) != name:
                yield ("tags", name, "aliases"), f"{alias!r} already names {owners[alias]!r}; remove one"
    for name, sensor in site.sensors.items():
        for known_as in sensor.inputs:
            if known_as not in owners:
                place = ("sensors", name, "inputs", known_as)
                yield place, f"this is not under `tags`. {did_you_mean(known_as, owners)}"


def _servers(site: Site) -> Faults:
    uses: list[tuple[Place, str | None]] = [
        (("tags", name, "opcua"), t.opcua) for name, t in site.tags.items()
    ]
    for name, sensor in site.sensors.items():
        if sensor.write:
            uses.append((("sensors", name, "write", "opcua"), sensor.write.opcua))
        if sensor.labs.opcua:
            uses.append((("sensors", name, "labs", "opcua", "server"), sensor.labs.opcua.server))
    for name, controller in site.controllers.items():
        uses += [(("controllers", name, "write", "opcua"), server) for server in controller.server_names()]
    for place, server in uses:
        if server is not None and server not in site.opcua:
            yield place, f"{server!r} is not a server under `opcua`. {did_you_mean(server, site.opcua)}"
    if "mqtt" in site.opcua:
        yield ("opcua", "mqtt"), "the broker's link has this name; rename the server"


def _written_nodes(site: Site) -> Faults:
    """A copied block that was not edited would have two writers fight over one node."""
    writes = [("sensors", name, sensor.plc) for name, sensor in site.sensors.items()]
    moves = [("controllers", name, c.write) for name, c in site.controllers.items() if c.mode != "shadow"]
    writers: dict[tuple[str, str], str] = {}
    for section, name, write in (*writes, *moves):
        for key in ("value", "quality", "heartbeat"):
            if write and (node := getattr(write, key, None)):
                this = f"the {key} of {name}"
                if (first := writers.setdefault((write.opcua, node), this)) != this:
                    yield (
                        (section, name, "write", key),
                        f"{node} already takes {first}; give each its own node",
                    )

"""The text of a first site file."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from trimtab.commission.proposals import Proposal, Span
from trimtab.links.mqtt.topics import level
from trimtab.links.opcua.catalogue import Variable
from trimtab.links.settings import LinkSettings, MqttSettings, OpcUaSettings

UNCHOSEN = "CHOOSE"  # no node id, so the file is refused until it is replaced


class Draft(NamedTuple):
    folder: Path  # where the file will be
    site: str
    sensor: str
    bundle: Path
    ranges: Mapping[str, Span]
    limits: Span
    server: OpcUaSettings | None
    broker: MqttSettings | None
    inputs: Mapping[str, Proposal]
    outputs: Mapping[str, Variable | None]


def quoted(text: str) -> str:
    """Any text, as a YAML scalar that reads back the same."""
    if re.fullmatch(r"[A-Za-z][\w./-]*", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()


def render(draft: Draft) -> str:
    head = [
        "# A trimtab site. After each edit: trimtab check THIS_FILE",
        "# Paths are relative to this file. `trimtab schema` describes every key.",
        f"name: {quoted(draft.site)}",
        "state_dir: state          # labs, history and installed models",
        "page: {}                  # the status page, on http://127.0.0.1:8080",
    ]
    blocks = [head, _broker(draft), _server(draft), _tags(draft), _sensor(draft)]
    return "\n\n".join("\n".join(block) for block in map(list, blocks) if block) + "\n"


def _path(path: Path, draft: Draft) -> str:
    return quoted(os.path.relpath(path.resolve(), draft.folder.resolve()))


def _broker(draft: Draft) -> Iterator[str]:
    if not draft.broker:
        yield "# To publish predictions, and take labs, through a broker:"
        yield "# mqtt: {host: 127.0.0.1, port: 1883}"
        return
    yield "mqtt:"
    yield f"  host: {quoted(draft.broker.host)}"
    yield f"  port: {draft.broker.tcp_port}"
    if draft.broker.security:
        yield f"  security: {draft.broker.security}"
    if draft.broker.encrypted:
        yield "  # ca: plant-ca.pem      # if the system does not trust the broker's certificate"
    yield from (f"  {line}" for line in _login(draft.broker, draft))


def _login(link: LinkSettings, draft: Draft) -> Iterator[str]:
    yield f"username: {quoted(link.username)}" if link.username else "# username: trimtab"
    if link.password:
        yield f"password: {{file: {_path(link.password.path, draft)}}}"
    else:
        yield "# password: {file: PATH}"
    if link.password_in_clear:
        yield "password_in_clear: true"


def _server(draft: Draft) -> Iterator[str]:
    if not (server := draft.server):
        return
    yield from ("opcua:", "  plc:", f"    url: {quoted(server.url)}")
    if server.certificate and server.private_key and server.server_certificate:
        yield f"    certificate: {_path(server.certificate, draft)}"
        yield f"    private_key: {{file: {_path(server.private_key.path, draft)}}}"
        yield f"    server_certificate: {_path(server.server_certificate, draft)}"
    else:
        yield "    security: none        # plain text; `trimtab certificate` prepares encryption"
    yield from (f"    {line}" for line in _login(server, draft))


def _tags(draft: Draft) -> Iterator[str]:
    yield "# Named as the columns that the model was trained on. For other units, add `scale` and `offset`."
    yield "tags:"
    for name, (low, high) in draft.ranges.items():
        trained = f"usual {low:.4g} to {high:.4g}"
        if not draft.server:
            yield f"  {quoted(name)}: {{mqtt: {quoted(f'plant/{draft.site}/{level(name)}')}}}  # {trained}"
            continue
        chosen, is_exact, others = draft.inputs[name]
        note = f"{_now(chosen)}{'' if is_exact else '; a GUESS by its name'}" if chosen else "no clear match"
        node = quoted(chosen.node) if chosen else UNCHOSEN
        yield f"  {quoted(name)}: {{opcua: plc, node: {node}}}  # {trained}; {note}"
        for other in others:
            yield f"    # or {quoted(other.node)}, {_now(other)}"


def _now(variable: Variable) -> str:
    return "no value now" if variable.value is None else f"now {variable.value:.4g}"


def _sensor(draft: Draft) -> Iterator[str]:
    yield from ("sensors:", f"  {quoted(draft.sensor)}:", f"    model: {_path(draft.bundle, draft)}")
    yield "    scan: 1s"
    yield "    mode: shadow          # writes nothing; commission writes with quality 0; active writes"
    yield "    # labs: {folder: labs}  # where the lab system drops its files"
    if not draft.server:
        return
    nodes = {role: quoted(found.node) if found else UNCHOSEN for role, found in draft.outputs.items()}
    lines = [
        "write:",
        "  opcua: plc",
        f"  value: {nodes['value']}",
        f"  quality: {nodes['quality']}  # 192 good, 64 uncertain, 0 bad",
        f"  heartbeat: {nodes['heartbeat']}  # advances while writes are accepted",
        f"  limits: [{draft.limits[0]}, {draft.limits[1]}]  # from the labs; the value is clamped to these",
    ]
    prefix = "    " if all(draft.outputs.values()) else "    # "
    yield from (prefix + line for line in lines)

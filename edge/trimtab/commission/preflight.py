"""Everything that can be tested of a site without writing anything, anywhere."""

import asyncio
import os
from collections.abc import Iterator, Mapping

import numpy as np

from trimtab.commission.findings import Finding
from trimtab.commission.live_values import LiveInput, Span, compare
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.site.binding import engine_settings, input_sources
from trimtab.site.settings import Site
from trimtab.store.models import live_bundle_path

Readings = Mapping[str, float]


def preflight(site: Site, wait: int, asks_for_births: bool) -> list[Finding]:
    findings = [Finding("ok", "site file", f"{site.path} can be used")]
    readings: dict[str, float] = {}
    for link_findings, link_readings in asyncio.run(_check_links(site, wait, asks_for_births)):
        findings += link_findings
        readings |= link_readings
    owners = [(name, _sensor) for name in site.sensors] + [(name, _controller) for name in site.controllers]
    for name, check in owners:
        try:
            findings.extend(check(site, name, readings))
        except (UserError, OSError) as error:
            findings.append(Finding("fault", f"{name}: model", str(error)))
    return findings


async def _check_links(
    site: Site, wait: int, asks_for_births: bool
) -> list[tuple[list[Finding], dict[str, float]]]:
    from trimtab.commission.broker_check import check_broker
    from trimtab.commission.server_check import check_server

    checks = [check_server(site, name) for name in site.opcua]
    if site.mqtt:
        checks.append(check_broker(site, site.mqtt, wait, asks_for_births))
    return await asyncio.gather(*checks)


def _live(site: Site, tag: str, readings: Readings, span: Span, limits: Span | None = None) -> LiveInput:
    scale, offset = site.tags[tag].scale, site.tags[tag].offset
    return LiveInput(tag, readings[tag] * scale + offset, span, limits, scale, offset)


def _sensor(site: Site, name: str, readings: Readings) -> Iterator[Finding]:
    sensor = site.sensors[name]
    if (folder := sensor.labs.folder) and not (folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)):
        yield Finding("fault", f"{name}: lab folder", f"{folder} is not a folder that can be read")
    path = live_bundle_path(site, name)
    bundle = Bundle.load(path)
    manifest, settings = bundle.manifest, engine_settings(sensor, site)
    strategy, sources = settings.strategy_for(manifest), input_sources(site, name, manifest.tag_names)
    yield Finding(
        "ok", f"{name}: model", f"{path} passes its checks ({manifest.id}, {strategy}); mode {sensor.mode}"
    )
    inputs = {
        tag.name: _live(site, source, readings, tag.range, tag.limits)
        for tag, source in zip(settings.tags_for(manifest), sources, strict=True)
        if source in readings
    }
    running = manifest.recipe.running
    is_stopped = running and running.tag in inputs and not running.holds(np.array(inputs[running.tag].value))
    yield from compare(name, list(inputs.values()), bool(is_stopped))
    if sensor.write:
        (low, high), centre = sensor.write.limits, manifest.labs.centre
        if not low <= centre <= high:
            text = f"[{low:g}, {high:g}] leaves out the usual lab, {centre:.4g}: most values would be clamped"
            yield Finding("warning", f"{name}: write limits", text)


def _controller(site: Site, name: str, readings: Readings) -> Iterator[Finding]:
    from trimtab.control.bundle import ControlBundle

    controller = site.controllers[name]
    manifest = ControlBundle.load(controller.model).manifest
    yield Finding("ok", f"{name}: model", f"{controller.model} passes its checks; mode {controller.mode}")
    signals = {
        controller.measurement: manifest.output,
        controller.setpoint: manifest.output,
        controller.actuator: manifest.input,
    }
    inputs = [_live(site, tag, readings, signal.range) for tag, signal in signals.items() if tag in readings]
    yield from compare(name, inputs)

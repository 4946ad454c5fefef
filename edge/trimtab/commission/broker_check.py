"""The read-only check of the broker. It has a client id of its own, so a running service is not disturbed."""

import asyncio
import contextlib

from trimtab.commission.findings import Finding, link_warnings
from trimtab.errors import UserError
from trimtab.links.messages import TagMessage
from trimtab.links.mqtt.broker import Broker
from trimtab.links.mqtt.inputs import Inputs
from trimtab.links.mqtt.link import client_id
from trimtab.links.mqtt.topics import Topics
from trimtab.links.settings import MqttSettings, SparkplugSource
from trimtab.links.state import LinkState, wall_clock
from trimtab.service.links import pushed_sources
from trimtab.site.settings import Site
from trimtab.times import SECOND, format_duration

SUBJECT = "link mqtt"


async def check_broker(
    site: Site, settings: MqttSettings, wait: int, asks_for_births: bool
) -> tuple[list[Finding], dict[str, float]]:
    """The findings, and the raw reading of each tag that has one."""
    state, sources = LinkState("mqtt", settings.address), pushed_sources(site)
    readings: dict[str, float] = {}
    faults: dict[str, str] = {}
    all_heard = asyncio.Event()

    def hear(batch: list[TagMessage]) -> None:
        for message in batch:
            faults.update(message.faults)
            readings.update({tag: v for tag, v in message.values.items() if tag not in message.faults})
        if len(readings) == len(sources):
            all_heard.set()

    inputs = Inputs(settings, state, hear, wall_clock, asks_for_births)
    inputs.configure(sources)
    try:
        broker = Broker(settings, state)
        connection = await broker.connect(f"{client_id(settings, site.name)}-check")
    except UserError as error:
        return [Finding("fault", SUBJECT, str(error))], {}
    except OSError as error:
        return [Finding("fault", SUBJECT, f"{settings.address}: {broker.describe(error)}")], {}
    inputs.joined(connection)
    connection.subscribe(Topics(site.name).all_labs)
    pinging = asyncio.create_task(connection.watch())
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(all_heard.wait(), wait / SECOND if sources else 0)
    pinging.cancel()
    await asyncio.gather(pinging, return_exceptions=True)
    await connection.leave()

    version = "MQTT 5" if connection.shows_denials else "MQTT 3.1.1, which hides denied publishes"
    findings = [Finding("ok", SUBJECT, f"{settings.address}, {version}; publishing is not tried")]
    findings += link_warnings(SUBJECT, state.status())
    if state.dropped:
        counts = ", ".join(f"{count} ({cause})" for cause, count in state.dropped.items())
        findings.append(Finding("warning", SUBJECT, f"messages that would be dropped: {counts}"))
    for tag, source in sources.items():
        if tag in readings:
            continue
        if tag in faults:
            findings.append(Finding("fault", f"tag {tag}", f"{source[0]}: {faults[tag]}"))
        elif isinstance(source, SparkplugSource) and not asks_for_births:
            advice = "its value comes with a birth, which --ask-births requests"
            findings.append(Finding("warning", f"tag {tag}", f"not checked: {advice}"))
        else:
            silence = f"nothing fresh from {source[0]} within {format_duration(wait)}"
            advice = "check the name and the broker's access rules, or raise --wait"
            findings.append(Finding("fault", f"tag {tag}", f"{silence}; {advice}"))
    return findings, readings

"""The read-only check of one OPC UA server."""

from collections.abc import Iterator
from typing import NamedTuple

from asyncua import ua

from trimtab.commission.findings import Finding, link_warnings
from trimtab.errors import UserError
from trimtab.links.opcua.catalogue import Variable, describe
from trimtab.links.opcua.client import Identity
from trimtab.links.opcua.labs import read_lab
from trimtab.links.opcua.link import one_session
from trimtab.links.opcua.session import Session
from trimtab.links.opcua.values import LARGEST_REALS, fit
from trimtab.links.state import LinkState, skew_warning
from trimtab.site.settings import Site
from trimtab.times import format_time


class Output(NamedTuple):
    subject: str
    node: str
    extremes: tuple[float, float]  # what it must be able to hold
    is_real: bool
    is_in_use: bool


async def check_server(site: Site, name: str) -> tuple[list[Finding], dict[str, float]]:
    """The findings, and the raw reading of each tag that has one."""
    settings, subject = site.opcua[name], f"link {name}"
    state = LinkState(name, settings.url)
    tags = {tag: str(source.node) for tag, source in site.tags.items() if source.opcua == name}
    outputs = list(_outputs(site, name))
    try:
        identity = Identity(settings)
        state.expiries = identity.expiries
        async with one_session(settings, identity) as session:
            skew = await session.pulse()
            read = await describe(session, list(tags.values()))
            written = await describe(session, [output.node for output in outputs])
            labs = await _lab_nodes(site, name, session)
    except UserError as error:
        return [Finding("fault", subject, str(error)), *link_warnings(subject, state.status())], {}
    state.warn("clock", skew_warning("the server", skew or 0))
    if by_index := [variable.node for variable in read + written if variable.node.startswith("ns=")]:
        advice = "a new PLC program can change its meaning; use the nsu= form that `trimtab browse` shows"
        state.warn("index", f"{by_index[0]} names its namespace by number, and {advice}")
    clock = "" if skew is None else f"; its clock differs by {skew / 1000:+.1f} s"
    findings = [
        Finding(
            "ok", subject, f"{settings.url}, {'encrypted' if settings.encrypted else 'plain text'}{clock}"
        )
    ]
    findings += link_warnings(subject, state.status())
    findings += _inputs(dict(zip(tags, read, strict=True)))
    findings += [_output(output, variable) for output, variable in zip(outputs, written, strict=True)]
    return findings + labs, {tag: v.value for tag, v in zip(tags, read, strict=True) if v.value is not None}


def _inputs(variables: dict[str, Variable]) -> Iterator[Finding]:
    first_readers: dict[str, str] = {}
    for tag, variable in variables.items():
        if variable.fault:
            yield Finding("fault", f"tag {tag}", f"{variable.node}: {variable.fault}")
        elif (first := first_readers.setdefault(variable.node, tag)) != tag:
            yield Finding("warning", f"tag {tag}", f"it reads the same node as {first}")


def _outputs(site: Site, server: str) -> Iterator[Output]:
    for name, owner in (site.sensors | site.controllers).items():
        if (write := owner.write) and write.opcua == server:
            is_in_use = owner.mode != "shadow"
            yield Output(f"{name}: write value", write.value, write.limits, True, is_in_use)
            if quality := getattr(write, "quality", None):
                yield Output(f"{name}: write quality", quality, (0, 192), False, is_in_use)
            yield Output(f"{name}: write heartbeat", write.heartbeat, (0, 1), False, is_in_use)


def _output(output: Output, variable: Variable) -> Finding:
    if fault := _write_fault(output, variable):
        return Finding("fault" if output.is_in_use else "warning", output.subject, f"{output.node}: {fault}")
    if output.is_real and ua.VariantType[str(variable.type)] not in LARGEST_REALS:
        return Finding(
            "warning", output.subject, f"{output.node} is {variable.type}: values lose their decimals"
        )
    return Finding("ok", output.subject, f"{output.node} is {variable.type}, and may be written")


def _write_fault(output: Output, variable: Variable) -> str | None:
    if variable.type is None:
        return variable.fault
    if not variable.is_numeric:
        return f"its type is {variable.type}, not a number"
    if not variable.writable:
        return "this login may not write to it; allow that in the server"
    fits = (fit(extreme, ua.VariantType[variable.type]) for extreme in output.extremes)
    return next((fault for fault in fits if isinstance(fault, str)), None)


async def _lab_nodes(site: Site, server: str, session: Session) -> list[Finding]:
    findings = []
    for name, sensor in site.sensors.items():
        if (nodes := sensor.labs.opcua) and nodes.server == server:
            lab = await read_lab(session, nodes.value, nodes.sample_time)
            if isinstance(lab, str):
                findings.append(Finding("warning", f"{name}: lab node", f"{nodes.value}: {lab}"))
            else:
                text = f"{lab.value:.5g}, sampled {format_time(lab.sample_time)}"
                findings.append(Finding("ok", f"{name}: lab node", text))
    return findings

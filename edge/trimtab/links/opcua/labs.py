"""A lab that a server holds in a node, with its sample time."""

from datetime import datetime

from asyncua import ua

from trimtab.links.messages import LabReading
from trimtab.links.opcua.session import Session
from trimtab.links.opcua.values import content, number_in, status_fault
from trimtab.times import from_datetime, parse_time

EARLIEST_SAMPLE = parse_time("2000-01-01T00:00:00Z")  # an unset date reads as 1601, 1970 or 1990


async def read_lab(session: Session, value_node: str, time_node: str | None) -> LabReading | str:
    """With no node for the sample time, the value's source timestamp serves."""
    value, stamp = await session.read([value_node, time_node or value_node], stamped=True)
    if isinstance(value, str):
        return value
    if isinstance(number := number_in(value), str):
        return number
    try:
        return LabReading(number, _sample_time(stamp, in_value=time_node is not None))
    except ValueError as error:
        return f"its sample time cannot be read: {error}"


def _sample_time(stamp: ua.DataValue | str, in_value: bool) -> int:
    if isinstance(stamp, str):
        raise ValueError(stamp)
    if fault := status_fault(stamp.StatusCode):
        raise ValueError(fault)
    moment = content(stamp) if in_value else stamp.SourceTimestamp
    if isinstance(moment, datetime):
        time = from_datetime(moment)
    elif isinstance(moment, str):
        time = parse_time(moment, zone=None)
    else:
        raise ValueError("it must be a DateTime, or text in ISO 8601")
    if time < EARLIEST_SAMPLE:
        raise ValueError("it is not set")
    return time

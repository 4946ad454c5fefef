"""Between trimtab's numbers and OPC UA's typed values."""

import math
from typing import NamedTuple

from asyncua import ua
from asyncua.ua.status_codes import StatusCodes

from trimtab.links.messages import as_number

Type = ua.VariantType

# The whole numbers that each type holds exactly.
WHOLE_RANGES = {
    Type.Boolean: (0, 1),
    Type.SByte: (-(2**7), 2**7 - 1),
    Type.Byte: (0, 2**8 - 1),
    Type.Int16: (-(2**15), 2**15 - 1),
    Type.UInt16: (0, 2**16 - 1),
    Type.Int32: (-(2**31), 2**31 - 1),
    Type.UInt32: (0, 2**32 - 1),
    Type.Int64: (-(2**63), 2**63 - 1),
    Type.UInt64: (0, 2**64 - 1),
    Type.Float: (-(2**24), 2**24 - 1),
    Type.Double: (-(2**53), 2**53 - 1),
}
LARGEST_REALS = {Type.Float: 3.4e38, Type.Double: 1e308}
_LAST_CONCRETE_TYPE = Type.LocalizedText.value


class Counter(NamedTuple):
    """An ever-growing count, which is written wrapped within its node's type."""

    total: int


def status_fault(status: ua.StatusCode | None) -> str | None:
    if status is None or status.value < 1 << 30:  # the top two bits say Uncertain and Bad
        return None
    if status.value == StatusCodes.BadNodeIdUnknown:
        return "the server has no such node"
    return f"the server says {ua.StatusCode(ua.UInt32(status.value & 0xFFFF0000)).name}"


def content(result: ua.DataValue) -> object:
    return result.Value.Value if result.Value else None


def number_in(result: ua.DataValue) -> float | str:
    return status_fault(result.StatusCode) or as_number(content(result))


def type_of(data_type: ua.DataValue, value: ua.DataValue) -> ua.VariantType | str:
    """A node's type on the wire. Where its DataType is a vendor's own or abstract, its value tells."""
    if fault := status_fault(data_type.StatusCode):
        return fault
    declared = content(data_type)
    if isinstance(declared, ua.NodeId) and declared.NamespaceIndex == 0:
        number = declared.Identifier
        if isinstance(number, int) and 0 < number <= _LAST_CONCRETE_TYPE:
            return Type(number)
    return value.Value.VariantType if value.Value and content(value) is not None else Type.Double


def fit(value: float | Counter, kind: ua.VariantType) -> float | int | str:
    """The value as a node of this type takes it, or else why it cannot."""
    if kind not in WHOLE_RANGES:
        return f"the node's type is {kind.name}, not a number"
    lowest, highest = WHOLE_RANGES[kind]
    number = value.total % (highest + 1) if isinstance(value, Counter) else value
    if kind in LARGEST_REALS:
        if abs(number) <= LARGEST_REALS[kind]:
            return float(number)
    elif math.isfinite(number) and lowest <= (whole := round(number)) <= highest:
        return bool(whole) if kind is Type.Boolean else int(whole)
    return f"{number:g} does not fit the node's type, {kind.name}"

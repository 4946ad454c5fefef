"""Sparkplug B payloads: the parts of the protobuf schema that trimtab uses (Sparkplug 3.0, section 6.4).

The schema is declared here as a table, so that no generated code ties trimtab to one protobuf release.
"""

import enum
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from trimtab.links.messages import as_number

# name: (field number, type); a list is a repeated field
_SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Payload": {"timestamp": (1, "uint64"), "metrics": (2, ["Metric"]), "seq": (3, "uint64")},
    "Metric": {
        "name": (1, "string"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "string"),
        "template_value": (18, "Template"),
    },
    "Template": {"metrics": (2, ["Metric"])},
    "PropertySet": {"keys": (1, ["string"]), "values": (2, ["PropertyValue"])},
    "PropertyValue": {"type": (1, "uint32"), "int_value": (3, "uint32")},
}

REBIRTH = "Node Control/Rebirth"
BIRTH_NUMBER = "bdSeq"
SEQUENCE_LENGTH = 256
GOOD, BAD, STALE = 192, 0, 500  # the only values that the Quality property may take


class DataType(enum.IntEnum):
    INT8 = 1
    INT16 = 2
    INT32 = 3
    INT64 = 4
    DOUBLE = 10
    BOOLEAN = 11
    STRING = 12


_SIGNED_BITS = {DataType.INT8: 8, DataType.INT16: 16, DataType.INT32: 32, DataType.INT64: 64}
_VALUE_FIELDS = ("double_value", "float_value", "int_value", "long_value", "boolean_value", "string_value")
_FIELD_OF = {
    DataType.INT32: "int_value",
    DataType.INT64: "long_value",
    DataType.DOUBLE: "double_value",
    DataType.BOOLEAN: "boolean_value",
    DataType.STRING: "string_value",
}


def _payload_class() -> Any:
    field_kinds = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", syntax="proto2")
    for message_name, fields in _SCHEMA.items():
        message = schema.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number, label=field_kinds.LABEL_OPTIONAL)
            if isinstance(kind, list):
                field.label, kind = field_kinds.LABEL_REPEATED, kind[0]
            if kind in _SCHEMA:
                field.type, field.type_name = field_kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


_Payload = _payload_class()


class Metric(NamedTuple):
    name: str
    datatype: int  # 0 where only the birth message says
    value: object  # as on the wire, where whole numbers are unsigned; None is null
    alias: int | None = None
    quality: int | None = None
    members: "tuple[Metric, ...]" = ()  # of a user-defined type

    def number(self, datatype: int) -> float | str:
        if self.quality not in (None, GOOD):
            return f"its Sparkplug quality is {self.quality}"
        value = self.value
        if isinstance(value, int) and datatype in _SIGNED_BITS:
            span = 1 << _SIGNED_BITS[DataType(datatype)]
            value = (value + span // 2) % span - span // 2
        return as_number(value)


class Payload(NamedTuple):
    time: int | None
    sequence: int | None
    metrics: list[Metric]

    def value_of(self, name: str) -> object:
        return next((metric.value for metric in self.metrics if metric.name == name), None)


def decode(data: bytes) -> Payload:
    """Raises ValueError for anything else. Stored-and-forwarded values are left out: they are not fresh."""
    try:
        payload = _Payload.FromString(data)
    except DecodeError:
        raise ValueError("the message is not Sparkplug B") from None
    return Payload(_given(payload, "timestamp"), _given(payload, "seq"), list(_present(payload.metrics)))


def _given(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def _present(metrics: Iterable[Any]) -> Iterator[Metric]:
    for metric in metrics:
        if metric.is_historical:
            continue
        field = next((field for field in _VALUE_FIELDS if metric.HasField(field)), None)
        value = None if metric.is_null or field is None else getattr(metric, field)
        properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
        quality = properties["Quality"].int_value if "Quality" in properties else None
        members = tuple(_present(metric.template_value.metrics))
        yield Metric(str(metric.name), metric.datatype, value, _given(metric, "alias"), quality, members)


def encode(payload: Payload) -> bytes:
    message = _Payload(timestamp=payload.time, seq=payload.sequence)
    for metric in payload.metrics:
        entry = message.metrics.add(name=metric.name, datatype=metric.datatype, timestamp=payload.time)
        if metric.value is None:
            entry.is_null = True
        else:
            setattr(entry, _FIELD_OF[DataType(metric.datatype)], metric.value)
        if metric.quality is not None:
            entry.properties.keys.append("Quality")
            entry.properties.values.add(type=DataType.INT32, int_value=metric.quality)
    return bytes(message.SerializeToString())

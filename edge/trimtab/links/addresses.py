"""How a site file spells OPC UA nodes, MQTT topics and Sparkplug devices."""

import base64
import re
import uuid
from typing import NamedTuple

_NODE = re.compile(r"(?:nsu=(?P<uri>.+?);|ns=(?P<index>\d{1,5});)?(?P<kind>[isgb])=(?P<name>.+)", re.DOTALL)
_MAX_TOPIC_BYTES = 65_535


class NodeAddress(NamedTuple):
    namespace: str | int  # a URI, or an index into the server's table of them
    identifier: int | str | uuid.UUID | bytes


def parse_node(text: str) -> NodeAddress:
    fault = ValueError(f"{text!r} is not a node id; write it like nsu=urn:plc;s=KilnSpeed (`trimtab browse`)")
    match = _NODE.fullmatch(text)
    if not match or int(match["index"] or 0) >= 2**16:
        raise fault
    namespace, name = match["uri"] or int(match["index"] or 0), match["name"]
    try:
        match match["kind"]:
            case "s":
                return NodeAddress(namespace, name)
            case "g":
                return NodeAddress(namespace, uuid.UUID(name))
            case "b":
                return NodeAddress(namespace, base64.b64decode(name, validate=True))
            case _ if 0 <= int(name) < 2**32:
                return NodeAddress(namespace, int(name))
    except ValueError:
        pass
    raise fault


def format_node(address: NodeAddress) -> str:
    namespace, identifier = address
    prefix = f"nsu={namespace};" if isinstance(namespace, str) else f"ns={namespace};" if namespace else ""
    if isinstance(identifier, bytes):
        return f"{prefix}b={base64.b64encode(identifier).decode()}"
    kind = "i" if isinstance(identifier, int) else "s" if isinstance(identifier, str) else "g"
    return f"{prefix}{kind}={identifier}"


def check_node(text: str) -> str:
    parse_node(text)
    return text


def check_topic(text: str) -> str:
    if not text or not text.isprintable() or set(text) & set("+#") or len(text.encode()) > _MAX_TOPIC_BYTES:
        raise ValueError(f"{text[:80]!r} is not one topic; write it in full, with no + or #")
    return text


def check_sparkplug_name(text: str) -> str:
    if "/" in text:
        raise ValueError(f"{text!r} cannot be a Sparkplug id; leave out the /")
    return check_topic(text)


def check_sparkplug_path(text: str) -> str:
    parts = text.split("/")
    if len(parts) not in (2, 3) or not all(parts):
        raise ValueError(f"{text!r} is not a Sparkplug source; write GROUP/NODE or GROUP/NODE/DEVICE")
    return check_topic(text)

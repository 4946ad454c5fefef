"""Every topic name that trimtab makes."""

import functools
from urllib.parse import quote, unquote


@functools.lru_cache(maxsize=4096)
def level(name: str) -> str:
    """A name as one topic level. Whatever MQTT would read as structure is percent-encoded."""
    return "".join(
        quote(character, safe="") if character in "/+#%" or not character.isprintable() else character
        for character in name
    )


class Topics:
    def __init__(self, site: str) -> None:
        self._root = f"trimtab/{level(site)}"
        self.status = f"{self._root}/status"
        self.all_labs = f"{self._root}/+/lab"

    def prediction(self, sensor: str) -> str:
        return f"{self._root}/{level(sensor)}/prediction"

    def lab(self, sensor: str) -> str:
        return f"{self._root}/{level(sensor)}/lab"

    def lab_ack(self, sensor: str) -> str:
        return f"{self.lab(sensor)}/ack"

    def control(self, controller: str) -> str:
        return f"{self._root}/{level(controller)}/control"

    def events(self, sensor: str) -> str:
        return f"{self._root}/{level(sensor)}/events"

    def sensor_of_lab(self, topic: str) -> str | None:
        root, *rest = topic.rsplit("/", 2)
        return unquote(rest[0]) if root == self._root and rest[1:] == ["lab"] else None


def sparkplug_topic(kind: str, path: str) -> str:
    """`kind` is NBIRTH, DDATA and so on; `path` is group/node or group/node/device."""
    group, rest = path.split("/", 1)
    return f"spBv1.0/{group}/{kind}/{rest}"


def parse_sparkplug_topic(topic: str) -> tuple[str, str]:
    """Its kind and path; both are empty for any other topic."""
    match topic.split("/", 3):
        case ["spBv1.0", group, kind, rest]:
            return kind, f"{group}/{rest}"
    return "", ""

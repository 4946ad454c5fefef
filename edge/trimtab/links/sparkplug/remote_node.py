"""What is known of one edge node that tags are read from. No I/O.

A node reports by exception, so a value holds until the next one. That is sound only while no message has
been missed: after a gap in the sequence numbers, nothing is believed until the node is born again.
"""

import math
from collections.abc import Iterator, Mapping

from trimtab.links.messages import TagMessage
from trimtab.links.settings import SparkplugSource
from trimtab.links.sparkplug.codec import BIRTH_NUMBER, SEQUENCE_LENGTH, Metric, Payload


class RemoteNode:
    def __init__(self, sources: Mapping[str, SparkplugSource]) -> None:
        self.sources = sources
        self.is_born = False
        self.is_dead = False
        self._tags: dict[SparkplugSource, list[str]] = {}
        for tag, source in sources.items():
            self._tags.setdefault(source, []).append(tag)
        self._birth_number: object = None
        self._sequence: int | None = None
        self._living: set[str] = set()  # the paths of the node and its devices
        self._names: dict[tuple[str, int], str] = {}  # by path and alias
        self._datatypes: dict[SparkplugSource, int] = {}

    def forget(self, fault: str) -> TagMessage:
        self.is_born = self.is_dead = False
        return TagMessage.failing(list(self.sources), fault)

    def receive(self, kind: str, path: str, payload: Payload) -> TagMessage | None:
        if kind == "NDEATH":
            # The will of an earlier connection can arrive after the birth of the present one.
            if self.is_born and payload.value_of(BIRTH_NUMBER) not in (None, self._birth_number):
                return None
            update = self.forget(f"the Sparkplug node {path} is offline")
            self.is_dead = True
            return update
        if kind == "NBIRTH":
            self.is_born, self.is_dead, self._birth_number = True, False, payload.value_of(BIRTH_NUMBER)
            self._living, self._names, self._datatypes = set(), {}, {}
        elif not self.is_born:
            self.is_dead = False
            return None
        elif self._sequence is not None and payload.sequence != (self._sequence + 1) % SEQUENCE_LENGTH:
            return self.forget("a Sparkplug message was missed; waiting for a new birth")
        self._sequence = payload.sequence
        if kind == "DDEATH":
            self._living.discard(path)
            return TagMessage.failing(self._tags_of(path), f"the Sparkplug device {path} is offline")
        if kind.endswith("BIRTH"):
            return self._birth(kind, path, payload)
        if path not in self._living and self._tags_of(path):
            return self.forget(f"{path} sent data with no birth; waiting for one")
        return self._apply(TagMessage({}, {}, payload.time), path, payload)

    def _tags_of(self, path: str) -> list[str]:
        return [tag for tag, source in self.sources.items() if source.path == path]

    def _birth(self, kind: str, path: str, payload: Payload) -> TagMessage:
        self._living.add(path)
        self._names = {key: name for key, name in self._names.items() if key[0] != path}
        self._names |= {(path, m.alias): m.name for m in payload.metrics if m.alias is not None}
        tags = list(self.sources) if kind == "NBIRTH" else self._tags_of(path)
        update = TagMessage.failing(tags, "no Sparkplug birth has named this metric")
        return self._apply(update._replace(time=payload.time), path, payload)

    def _apply(self, update: TagMessage, path: str, payload: Payload) -> TagMessage:
        for metric in payload.metrics:
            name = metric.name or self._names.get((path, -1 if metric.alias is None else metric.alias), "")
            for full_name, leaf in _leaves(name, metric):
                source = SparkplugSource(path, full_name)
                for tag in self._tags.get(source, ()):
                    datatype = self._datatypes[source] = leaf.datatype or self._datatypes.get(source, 0)
                    update.faults.pop(tag, None)
                    if isinstance(number := leaf.number(datatype), str):
                        update.values[tag], update.faults[tag] = math.nan, number
                    else:
                        update.values[tag] = number
        return update


def _leaves(name: str, metric: Metric) -> Iterator[tuple[str, Metric]]:
    if not metric.members:
        yield name, metric
    for member in metric.members:
        yield from _leaves(f"{name}/{member.name}", member)

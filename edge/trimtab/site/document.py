"""The site file's YAML, as plain values that remember their lines.

YAML's own typing is not used: it would turn a tag called `NO` into false and `007` into 7.
Keys are text, and a value becomes a number only if the number is written the same way.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from trimtab.errors import SiteError

MAX_BYTES = 4_000_000
MAX_DEPTH = 20
DEFAULT_STATE_DIR = "state"

Place = tuple[str | int, ...]
_SITE_EXAMPLE = "`name: kiln1`; `trimtab init` writes one"
_NO_BREAK_SPACE = re.compile(rb"^(?: *|[^#'\"\n]*:)\xc2\xa0", re.MULTILINE)  # where YAML needs a true space
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


def _scalar(event: yaml.ScalarEvent) -> object:
    if event.style:
        return event.value
    for number in (int, float):
        try:
            if str(number(event.value)) == event.value:
                return number(event.value)
        except ValueError:
            pass
    return _WORDS.get(event.value, event.value)


class Document:
    def __init__(self, path: Path, kind: str = "site file", example: str = _SITE_EXAMPLE) -> None:
        self.path, self._kind, self._example = path, kind, example
        self._lines: dict[Place, int] = {}
        self._anchors: dict[str | None, object] = {}

    def read(self, until: str | None = None) -> dict[str, Any]:
        """The file's keys. With `until`, the rest of the file is not looked at once that key is read."""
        try:
            with self.path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise SiteError(f"{self.path}: {error.strerror}. Give the path of a {self._kind}.") from None
        if len(content) > MAX_BYTES:
            raise SiteError(f"{self.path}: a {self._kind} holds at most {MAX_BYTES // 1_000_000} MB.")
        if pasted := _NO_BREAK_SPACE.search(content):
            line = content.count(b"\n", 0, pasted.end()) + 1
            raise self._fault(line, "this line has a no-break space, as web pages do; type its spaces again")
        try:
            return self._top(yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader)), until)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise self._fault(
                line,
                f"this is not valid YAML ({error.problem}). Indent with spaces, not tabs, and put text "
                "that holds any of : # , [ ] { } \\ in 'single quotes'",
            ) from None
        except yaml.YAMLError:
            raise SiteError(f"{self.path}: this is not UTF-8 text. Save the file as UTF-8.") from None

    def line_of(self, place: Place) -> int:
        """The line of a key, or of the nearest block around it that the file has."""
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def describe(self, place: Place, text: str) -> str:
        key = ".".join(part for part in place if isinstance(part, str))
        stop = "" if text.endswith((".", "?")) else "."
        return f"{self.path}, line {self.line_of(place)}: {f'{key}: ' if key else ''}{text}{stop}"

    def _fault(self, line: int, text: str) -> SiteError:
        return SiteError(f"{self.path}, line {line}: {text}.")

    def _top(self, events: Iterator[Any], until: str | None) -> dict[str, Any]:
        framing = (yaml.StreamStartEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
        if not isinstance(next(e for e in events if not isinstance(e, framing)), yaml.MappingStartEvent):
            raise self._fault(1, f"a {self._kind} holds keys, such as {self._example}")
        keys = self._mapping(events, (), until)
        for event in events if until is None else ():
            if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                raise self._fault(event.start_mark.line + 1, "a second document starts; remove the `---`")  # type: ignore[union-attr]
        return keys

    def _mapping(self, events: Iterator[Any], place: Place, until: str | None = None) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while until not in own and not isinstance(key := next(events), yaml.MappingEndEvent):
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarEvent):
                raise self._fault(line, "a key must be text; put it in 'single quotes'")
            here = (*place, key.value)
            if key.value in own:
                raise self._fault(line, f"{key.value!r} is already on line {self._lines[here]}; keep one")
            self._lines[here] = line
            own[key.value] = self._value(next(events), events, here)
        merged = own.pop("<<", [])
        for block in merged if isinstance(merged, list) else [merged]:
            if not isinstance(block, dict):
                raise self._fault(self._lines[*place, "<<"], "`<<` takes a block of keys, like `<<: *other`")
            own = block | own
        return own

    def _value(self, event: Any, events: Iterator[Any], place: Place) -> object:
        line = event.start_mark.line + 1
        if len(place) > MAX_DEPTH:
            raise self._fault(line, f"this is nested too deeply for a {self._kind}")
        value: object
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(line, f"no `&{event.anchor}` stands above `*{event.anchor}`")
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(events, place)
        else:
            value = items = list[object]()
            while not isinstance(item := next(events), yaml.SequenceEndEvent):
                items.append(self._value(item, events, (*place, len(items))))
        self._anchors[event.anchor] = value
        return value


def state_dir_of(site_path: Path) -> Path:
    """Where the service keeps its state. Works while the rest of the file is being edited."""
    folder = Document(site_path).read(until="state_dir").get("state_dir", DEFAULT_STATE_DIR)
    return site_path.absolute().parent / str(folder)

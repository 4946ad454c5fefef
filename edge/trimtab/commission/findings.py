"""What a check has to say."""

from typing import Literal, NamedTuple

Level = Literal["ok", "warning", "fault"]


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str


def link_warnings(subject: str, status: dict[str, list[str]]) -> list[Finding]:
    return [Finding("warning", subject, sentence) for sentence in status["warnings"]]

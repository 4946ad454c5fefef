"""What was assumed, merged or left out while reading, for the user to see."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

MOST_WORDS = 20  # kept for each tag: a column of free text must not fill the report


def quoted(text: object) -> str:
    """A user's text, safe and short enough for a message."""
    shown = str(text)
    return repr(shown if len(shown) <= 60 else shown[:57] + "...")


def listed(texts: Iterable[object], most: int = 12) -> str:
    shown = [quoted(text) for text in texts]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


@dataclass
class Notes:
    remarks: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # where each count was first met
    bad_cells: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    units: dict[str, str] = field(default_factory=dict)

    def remark(self, sentence: str) -> None:
        if sentence not in self.remarks:
            self.remarks.append(sentence)

    def count(self, what: str, example: str, number: int = 1) -> None:
        if number:
            self.counts[what] += number
            self.examples.setdefault(what, example)

    def bad(self, tag: str, word: str, number: int) -> None:
        words = self.bad_cells[tag]
        words[word if word in words or len(words) < MOST_WORDS else "(other text)"] += number

    def lines(self) -> list[str]:
        counted = [
            f"{what}: {number:,} (first: {self.examples[what]})." for what, number in self.counts.items()
        ]
        bad = [
            f"Bad cells in {quoted(tag)}: "
            + ", ".join(f"{number:,} x {quoted(word)}" for word, number in words.most_common())
            + "."
            for tag, words in self.bad_cells.items()
        ]
        return [*self.remarks, *counted, *bad]

    def as_json(self) -> dict[str, Any]:
        return {
            "remarks": self.remarks,
            "counts": dict(self.counts),
            "bad_cells": {tag: dict(words) for tag, words in self.bad_cells.items()},
            "units": self.units,
        }

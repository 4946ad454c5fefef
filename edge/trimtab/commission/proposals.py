"""Which of a server's nodes a historian's column probably is. No I/O.

Names decide. A live value inside the training range only breaks a tie, and a tie that remains is left
to the user: a wrong node that looks plausible is worse than none.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from trimtab.links.opcua.catalogue import Variable

Span = tuple[float, float]

PROPOSED_FROM = 0.6  # likeness, from 0 to 1
MENTIONED_FROM = 0.25
CLEAR_LEAD = 0.05
CANDIDATES = 50
OUTPUT_WORDS = {
    "value": ("", "pred", "prediction", "predicted", "est", "estimate", "softsensor", "soft"),
    "quality": ("quality", "qual", "q"),
    "heartbeat": ("heartbeat", "beat", "hb", "watchdog", "alive"),
}
_UNIT = re.compile(r"\s+[\[(][^\])]*[\])]\s*$")  # as in "Inlet temp [degC]"
_FILLERS = {"pv", "value", "val", "cv"}


class Proposal(NamedTuple):
    chosen: Variable | None
    is_exact: bool = False
    others: tuple[Variable, ...] = ()


def compact(name: str) -> str:
    parts = re.findall(r"[^\W_]+", _UNIT.sub("", name).casefold())
    return "".join(part for part in parts if part not in _FILLERS) or "".join(parts)


def _endings(path: str) -> list[str]:
    """A historian names a tag by the last parts of its path, with any separator."""
    parts = re.split(r"[/.:\\]", path)
    return list(dict.fromkeys(compact(" ".join(parts[start:])) for start in range(len(parts))))


def _names(variable: Variable) -> set[str]:
    _, is_text, identifier = variable.node.partition(";s=")
    names = _endings(variable.path) + (_endings(identifier) if is_text else [])
    return set(names) - _FILLERS - {""}


def _triples(name: str) -> set[str]:
    padded = f" {name} "
    return {padded[start : start + 3] for start in range(len(name))}


def likeness(column: str, name: str) -> float:
    if name == column:
        return 1.0
    ours, theirs = _triples(column), _triples(name)
    share = 0.9 * 2 * len(ours & theirs) / (len(ours) + len(theirs))
    # TT101 and TT102 look alike, and are different instruments.
    return share if re.findall(r"\d+", name) == re.findall(r"\d+", column) else share / 2


class Matcher:
    def __init__(self, variables: Iterable[Variable]) -> None:
        self._by_name: dict[str, list[Variable]] = defaultdict(list)
        self._by_triple: dict[str, list[str]] = defaultdict(list)
        for variable in variables:
            for name in _names(variable) if variable.is_numeric else ():
                self._by_name[name].append(variable)
        for name in self._by_name:
            for triple in _triples(name):
                self._by_triple[triple].append(name)

    def _rank(self, column: str, span: Span) -> list[tuple[float, Variable]]:
        shared = Counter[str]()
        for triple in sorted(_triples(compact(column))):
            shared.update(self._by_triple.get(triple, ()))
        scores = {compact(column): 1.0} if compact(column) in self._by_name else {}
        scores |= {name: likeness(compact(column), name) for name, _ in shared.most_common(CANDIDATES)}
        # The historian may put its own server or area in front.
        scores |= {
            name: 0.92 for name in _endings(column)[1:] if name in self._by_name and name not in _FILLERS
        }
        best: dict[Variable, float] = {}
        for name, score in scores.items():
            for variable in self._by_name[name]:
                fits = variable.value is not None and span[0] <= variable.value <= span[1]
                best[variable] = max(best.get(variable, 0), score + (CLEAR_LEAD * 1.01 if fits else 0))
        ranked = [(score, variable) for variable, score in best.items() if score >= MENTIONED_FROM]
        return sorted(ranked, key=lambda entry: (-entry[0], entry[1].node))

    def inputs(self, spans: Mapping[str, Span]) -> dict[str, Proposal]:
        """The surest columns choose first, and no node is proposed twice."""
        rankings = {column: self._rank(column, span) for column, span in spans.items()}
        proposals: dict[str, Proposal] = {}
        taken: set[Variable] = set()
        for column in sorted(spans, key=lambda column: -max((s for s, _ in rankings[column]), default=0)):
            ranked = [(score, variable) for score, variable in rankings[column] if variable not in taken]
            first, second, *_ = [*(score for score, _ in ranked), 0, 0]
            variables = tuple(variable for _, variable in ranked[:3])
            if first >= PROPOSED_FROM and first - second >= CLEAR_LEAD:
                taken.add(variables[0])
                proposals[column] = Proposal(variables[0], first >= 1, () if first >= 1 else variables[1:])
            else:
                proposals[column] = Proposal(None, others=variables)
        return {column: proposals[column] for column in spans}

    def outputs(self, stems: Iterable[str], inputs: Iterable[Proposal]) -> dict[str, Variable | None]:
        """A node to write to is proposed only on an exact and unique name."""
        read = {proposal.chosen for proposal in inputs}
        found = {}
        for role, words in OUTPUT_WORDS.items():
            names = [compact(stem) + word for stem in stems for word in words]
            named = {v for name in names for v in self._by_name.get(name, ()) if v.writable and v not in read}
            named = {v for v in named if set(names) & set(_endings(v.path))} or named
            found[role] = named.pop() if len(named) == 1 else None
        return found

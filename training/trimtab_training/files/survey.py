"""What a plant's files hold, in figures: `trimtab inspect` prints them."""

from typing import Any

import numpy as np

from trimtab.arrays import Ints
from trimtab.files import Notes
from trimtab.files.notes import listed
from trimtab.times import format_duration, format_time
from trimtab_training.files.hold import hold_blanks
from trimtab_training.record import LabTable, TagTable

GAP_CADENCES = 3  # a longer wait between rows is a gap
FEWEST_LABS = 30
GAPS_SHOWN = 5


def _usual(durations: Ints) -> int | None:
    positive = durations[durations > 0]
    return int(np.quantile(positive, 0.5, method="lower")) if len(positive) else None


def survey(
    tags: TagTable, labs: LabTable | None, target: str, on_change: bool, notes: Notes
) -> dict[str, Any]:
    steps = np.diff(tags.times)
    cadence = _usual(steps)
    longest_wait = GAP_CADENCES * (cadence or 0)
    gaps = np.flatnonzero(steps > longest_wait)
    held = hold_blanks(tags, None, on_change)
    found = {
        "first": format_time(tags.times[0]),
        "last": format_time(tags.times[-1]),
        "rows": len(tags.times),
        "cadence_ms": cadence,
        "gaps": {
            "count": len(gaps),
            "total_ms": int(steps[gaps].sum()),
            "longest": [
                {"from": format_time(tags.times[row]), "duration_ms": int(steps[row])}
                for row in gaps[np.argsort(-steps[gaps], kind="stable")[:GAPS_SHOWN]]
            ],
        },
        "tags": _tags(tags, held, notes),
        "labs": None
        if labs is None
        else _labs(labs, held, None if on_change else longest_wait, target, notes),
        "notes": notes.as_json(),
    }
    return found | {"warnings": _warnings(found, on_change)}


def _tags(tags: TagTable, held: TagTable, notes: Notes) -> list[dict[str, Any]]:
    lowest, highest = np.fmin.reduce(tags.values, axis=0), np.fmax.reduce(tags.values, axis=0)
    blank = np.zeros(len(tags.names), np.int64) if tags.blank is None else tags.blank.sum(axis=0)
    unusable = np.isnan(held.values).sum(axis=0)
    return [
        {
            "name": name,
            "unit": notes.units.get(name),
            "min": float(lowest[at]),
            "max": float(highest[at]),
            "constant": bool(lowest[at] == highest[at]),
            "bad_cells": sum(notes.bad_cells.get(name, {}).values()),
            "blank_cells": int(blank[at]),
            "usable_share": float(1 - unusable[at] / len(tags.times)),
        }
        for at, name in enumerate(tags.names)
    ]


def _labs(
    labs: LabTable, tags: TagTable, longest_wait: int | None, target: str, notes: Notes
) -> dict[str, Any]:
    rows = np.searchsorted(tags.times, labs.sample_times, side="right") - 1
    waited = labs.sample_times - tags.times[rows]
    in_gap = np.zeros(len(labs), np.bool_) if longest_wait is None else waited > longest_wait
    outside = (rows < 0) | (in_gap & (rows == len(tags.times) - 1))
    missing = np.isnan(tags.values[rows])
    paired = ~outside & ~in_gap
    usable = paired & ~missing.all(axis=1)
    return {
        "target": target,
        "unit": notes.units.get(target),
        "count": len(labs),
        "usable": int(usable.sum()),
        "with_every_tag": int((paired & ~missing.any(axis=1)).sum()),
        "outside_period": int(outside.sum()),
        "in_gaps": int((~usable & ~outside).sum()),
        "first": format_time(labs.sample_times.min()),
        "last": format_time(labs.sample_times.max()),
        "interval_ms": _usual(np.diff(np.sort(labs.sample_times)).astype(np.int64)),
        "delay_ms": int(np.median(labs.result_times - labs.sample_times)),
        "min": float(labs.values.min()),
        "median": float(np.median(labs.values)),
        "max": float(labs.values.max()),
    }


def _warnings(found: dict[str, Any], on_change: bool) -> list[str]:
    warnings = []
    if constant := [tag["name"] for tag in found["tags"] if tag["constant"]]:
        warnings.append(f"Constant, so they can teach nothing: {listed(constant)}.")
    if sparse := [tag["name"] for tag in found["tags"] if tag["usable_share"] < 0.8]:
        advice = "" if on_change else " If they are logged on change, add --on-change."
        warnings.append(f"Without a value on over a fifth of the rows: {listed(sparse)}.{advice}")
    if labs := found["labs"]:
        if labs["outside_period"] > labs["count"] / 2:
            warnings.append(
                "Most labs lie outside the tags' period. Check the date order and the exports' dates."
            )
        if labs["usable"] < FEWEST_LABS:
            warnings.append(f"Training needs about {FEWEST_LABS} usable labs; there are {labs['usable']}.")
        if labs["delay_ms"] == 0:
            warnings.append(
                "Most results are known at their sample time. If they are not, a backtest flatters."
            )
    return warnings


def _shown(name: str | None) -> str:
    return "".join(character if character.isprintable() else "?" for character in name or "")


def survey_text(found: dict[str, Any], notes: Notes) -> str:
    gaps, labs = found["gaps"], found["labs"]
    cadence = f", usually {format_duration(found['cadence_ms'])} apart" if found["cadence_ms"] else ""
    lines = [f"Period   {found['first']} to {found['last']}", f"Rows     {found['rows']:,}{cadence}"]
    if gaps["count"]:
        lines.append(f"Gaps     {gaps['count']:,}, {format_duration(gaps['total_ms'])} in all. The longest:")
        lines += [
            f"         {format_duration(gap['duration_ms'])} from {gap['from']}" for gap in gaps["longest"]
        ]
    else:
        lines.append("Gaps     none")
    names = [
        _shown(tag["name"]) + (f" [{_shown(tag['unit'])}]" if tag["unit"] else "") for tag in found["tags"]
    ]
    width = min(60, max(map(len, ["Tag", *names])))
    lines += ["", f"{'Tag':<{width}} {'Lowest':>12} {'Highest':>12} {'Bad':>9} {'Blank':>9} {'Usable':>7}"]
    lines += [
        f"{name:<{width}} {tag['min']:>12.6g} {tag['max']:>12.6g} {tag['bad_cells']:>9,} {tag['blank_cells']:>9,} "
        f"{tag['usable_share']:>7.1%}{'  constant' * tag['constant']}"
        for name, tag in zip(names, found["tags"], strict=True)
    ]
    if labs:
        interval = f", usually {format_duration(labs['interval_ms'])} apart" if labs["interval_ms"] else ""
        lines += [
            "",
            f"Labs     {labs['count']:,} of {_shown(labs['target'])!r}, {labs['first']} to {labs['last']}{interval}",
            f"Results  usually {format_duration(labs['delay_ms'])} after the sample",
            f"Values   {labs['min']:g} to {labs['max']:g}, median {labs['median']:g} {_shown(labs['unit'])}".rstrip(),
            f"Usable   {labs['usable']:,} ({labs['with_every_tag']:,} with every tag); "
            f"{labs['outside_period']:,} outside the tags' period, {labs['in_gaps']:,} in gaps",
        ]
    for title, sentences in (("Notes", notes.lines()), ("Warnings", found["warnings"])):
        if sentences:
            lines += ["", title, *(f"- {sentence}" for sentence in sentences)]
    return "\n".join(lines)

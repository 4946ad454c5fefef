"""What a bundle learned from the data, for the engineer who trained it."""

from typing import Any

from trimtab.models.bundle import Bundle
from trimtab.times import format_duration, format_time
from trimtab_training.report.text import text_table


def overview(bundle: Bundle) -> dict[str, Any]:
    manifest = bundle.manifest
    return {
        "model": manifest.id,
        "parent": manifest.parent,
        "target": manifest.target,
        "strategy": manifest.strategy,
        "members": [member.id for member in manifest.members],
        "labs": len(bundle.checks["lab_values"]),
        "known_until": format_time(manifest.known_until),
        "lab_limits": manifest.labs.limits,
        "retrain_after_labs": manifest.block or None,
        "inputs": [
            {
                "tag": tag.name,
                "importance": effect.importance,
                "gain": effect.gain,
                "dead_time": format_duration(effect.dead_time),
                "smoothing": format_duration(effect.smoothing),
                "range": tag.range,
                "limits": tag.limits,
                "frozen_after": tag.frozen_after and format_duration(tag.frozen_after),
            }
            for tag, effect in sorted(
                zip(manifest.tags, manifest.effects, strict=True), key=lambda pair: -pair[1].size
            )
        ],
    }


def describe_bundle(bundle: Bundle) -> str:
    facts = overview(bundle)
    rows = [
        [
            own["tag"],
            f"{own['importance']:.0%}",
            f"{own['gain']:+.3g}",
            own["dead_time"],
            own["smoothing"],
            "{:.4g} to {:.4g}".format(*own["range"]),
            own["frozen_after"] or "never",
        ]
        for own in facts["inputs"]
    ]
    headers = ["Input", "Importance", "Gain", "Dead time", "Smoothing", "Usual range", "Frozen after"]
    low, high = facts["lab_limits"]
    return (
        f"Model {facts['model']} for {facts['target']}: {facts['strategy']}, {len(facts['members'])} members, "
        f"{facts['labs']} labs known until {facts['known_until']}.\n\n{text_table(headers, rows)}\n\n"
        f"Labs outside {low:.4g} to {high:.4g} will be rejected. The site file can override these limits."
    )

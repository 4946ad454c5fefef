"""A summary in a few lines."""

import textwrap

from trimtab.page.markup import percent
from trimtab_training.report.summary import Summary
from trimtab_training.report.tables import confusions, methods_table, retraining_sentence, two_places
from trimtab_training.report.text import text_table


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False, break_long_words=False)


def describe(summary: Summary) -> str:
    lines = [f"Verdict: {summary['verdict']}", *map(paragraph, summary["reasons"])]
    if summary["labs"]["scored"]:
        lines += ["", text_table(*methods_table(summary)), ""]
        lines += filter(None, [retraining_sentence(summary)])
        lines.append(
            f"{percent(summary['band_coverage'])} of labs fell inside the 90% band, "
            f"and {percent(summary['quality']['good'], 1)} of scans had good quality."
        )
    if threshold := summary["threshold"]:
        lines += [
            f"Balanced accuracy at {threshold['value']:g}{ending}: {two_places(matrix['balanced_accuracy']).text}"
            for ending, matrix in confusions(threshold["sensor"], threshold["tolerance"]).items()
        ]
    return "\n".join([*lines, *(paragraph(f"Warning: {warning}") for warning in summary["warnings"])])

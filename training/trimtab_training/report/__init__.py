"""Judging results, and showing them."""

from trimtab_training.report.results import summarise, write_results
from trimtab_training.report.terminal import describe

__all__ = ["describe", "summarise", "write_results"]

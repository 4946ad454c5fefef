"""The strategies' names, and which bundles each can run on."""

from typing import Literal, get_args

Strategy = Literal[
    "auto",
    "recent-error",
    "cluster-distance",
    "frozen",
    "accumulate",
    "sliding-window",
    "challenger",
    "replay",
    "replay-window",
]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)

_POOLS: tuple[Strategy, ...] = ("auto", "recent-error", "cluster-distance")
_SINGLES: tuple[Strategy, ...] = ("frozen", "accumulate", "sliding-window", "challenger")
_REPLAYS: tuple[Strategy, ...] = ("replay", "replay-window")


def fitting(trained_for: Strategy) -> tuple[Strategy, ...]:
    """The strategies that can run a bundle that was trained for this one."""
    return next(family for family in (_POOLS, _SINGLES, _REPLAYS) if trained_for in family)

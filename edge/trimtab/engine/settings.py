"""What a site may set over a bundle's own choices."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trimtab.errors import BundleError
from trimtab.models.inputs import Span, Tag
from trimtab.models.manifest import Basics
from trimtab.models.strategies import Strategy, fitting


@dataclass(frozen=True)
class TagOverride:
    range: Span | None = None
    limits: Span | None = None
    frozen_after: int | None = None  # ms; 0 for never


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the bundle."""

    strategy: Strategy | None = None
    as_published: bool | None = None
    tags: Mapping[str, TagOverride] = field(default_factory=dict)
    lab_limits: Span | None = None
    scan: int | None = None  # ms; a wait of a few scans is not a gap
    history: int | None = None  # ms for which a late lab can still be matched

    def strategy_for(self, basics: Basics) -> Strategy:
        strategy, fits = self.strategy or basics.strategy, fitting(basics.strategy)
        if strategy not in fits:
            raise BundleError(
                f"strategy {strategy!r} does not fit a bundle trained for {basics.strategy!r}. "
                f"Use {' or '.join(fits)}, or train again with --strategy {strategy}."
            )
        return strategy

    def tags_for(self, basics: Basics) -> list[Tag]:
        tags = []
        for tag in basics.tags:
            override = vars(self.tags.get(tag.name, TagOverride()))
            tags.append(tag.model_copy(update={key: new for key, new in override.items() if new is not None}))
        return tags

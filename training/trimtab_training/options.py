"""How a soft sensor is to be trained or backtested."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trimtab.engine.settings import Settings
from trimtab.errors import UserError
from trimtab.models.manifest import Recipe
from trimtab_training.parallel import Workers
from trimtab_training.search.space import Regularisation


@dataclass(frozen=True)
class Options:
    recipe: Recipe = field(default_factory=Recipe)
    until: int | None = None  # only what was known by then is trained on
    drop: Sequence[str] = ()
    on_change: bool = False
    settings: Settings = field(default_factory=Settings)  # a site's, for this sensor
    retrain: bool = True  # whether that site retrains
    search: Regularisation | None = None
    workers: Workers = field(default_factory=lambda: Workers(1))  # for the search

    def __post_init__(self) -> None:
        if self.recipe.as_published and self.recipe.strategy == "auto":
            raise UserError(
                "--as-published needs a paper's strategy, such as --strategy recent-error: auto has no paper."
            )
        # The recipe says which strategy runs; a site's own choice has already gone into it.
        object.__setattr__(self, "settings", replace(self.settings, strategy=None, as_published=None))

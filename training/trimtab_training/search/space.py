"""What the search may choose. The default ranges are those of Dias, Antunes and Mota's Table 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Regularisation = Literal["early-stopping", "weight-decay"]
REGULARISATIONS: tuple[Regularisation, ...] = ("early-stopping", "weight-decay")

# For each gene, the position of the chosen value among its choices.
Genome = tuple[int, ...]


@dataclass(frozen=True)
class Design:
    """One candidate network, and how to train it."""

    lags: tuple[int, ...]
    hidden: int
    iterations: int
    decay: float  # 0 under early stopping


@dataclass(frozen=True)
class Space:
    """Each gene's choices are in rising order, so that a small mutation makes a small change."""

    lags: tuple[Sequence[int], ...]  # one gene for each entry; what a lag means is the caller's affair
    regularisation: Regularisation = "weight-decay"
    hidden: Sequence[int] = range(1, 17)
    iterations: int = 256  # the most under early stopping, and the fixed number under weight decay
    decays: Sequence[float] = tuple(np.logspace(-5, 3, 256).tolist())

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many choices each gene has."""
        last = self.iterations if self.regularisation == "early-stopping" else len(self.decays)
        return (*map(len, self.lags), len(self.hidden), last)

    def design(self, genome: Genome) -> Design:
        *lag_genes, hidden_gene, last_gene = genome
        lags = tuple(choices[gene] for choices, gene in zip(self.lags, lag_genes, strict=True))
        if self.regularisation == "early-stopping":
            return Design(lags, self.hidden[hidden_gene], last_gene + 1, 0.0)
        return Design(lags, self.hidden[hidden_gene], self.iterations, self.decays[last_gene])

"""The genetic algorithm: tournament selection, uniform crossover, mutation and elitism.

All breeding happens in the calling process, and a design's training seed depends only on the search's seed
and the design. So the result is the same on any number of workers, and no design is trained twice.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from trimtab_training.search.space import Design, Genome, Space

Model = TypeVar("Model")
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

BREEDING_TRIES = 20  # a small space runs out of untried children


@dataclass(frozen=True)
class Effort:
    population: int = 12
    generations: int = 6
    elites: int = 2
    size_penalty: float = 0.001  # each weight adds this share to the error: 100 more must earn a tenth


@dataclass(frozen=True)
class Trial(Generic[Model]):
    """What came of training one design."""

    error: float  # on held-out data, never negative; NaN or infinity if training failed
    weights: int
    model: Model


@dataclass(frozen=True)
class Candidate(Generic[Model]):
    design: Design
    trial: Trial[Model]
    fitness: float  # lower is fitter


@dataclass(frozen=True)
class Result(Generic[Model]):
    ranking: list[Candidate[Model]]  # every design that was tried, the fittest first
    progress: list[float]  # the best fitness after each generation

    @property
    def best(self) -> Candidate[Model]:
        return self.ranking[0]


def evolve(
    space: Space,
    evaluate: Callable[[Design, int], Trial[Model]],
    *,
    seed: int = 0,
    effort: Effort = Effort(),
    map_over: Map = map,
    on_generation: Callable[[], object] = lambda: None,
) -> Result[Model]:
    """Find the fittest design. `evaluate(design, seed)` trains one; `map_over` spreads those calls."""
    random = np.random.default_rng(seed)
    judge = partial(_judge, space, evaluate, seed, effort.size_penalty)
    tried: dict[Genome, Candidate[Model]] = {}
    population = _first_generation(space.sizes, effort.population, random)
    progress = []
    for _ in range(effort.generations):
        untried = [genome for genome in dict.fromkeys(population) if genome not in tried]
        tried.update(zip(untried, map_over(judge, untried), strict=True))
        parents = sorted(dict.fromkeys(population), key=lambda genome: tried[genome].fitness)
        progress.append(tried[parents[0]].fitness)
        on_generation()
        population = parents[: effort.elites]
        while len(population) < effort.population:
            for _ in range(BREEDING_TRIES):
                child = _breed(parents, space.sizes, random)
                if child not in tried and child not in population:
                    break
            population.append(child)
    return Result(sorted(tried.values(), key=lambda candidate: candidate.fitness), progress)


def _judge(
    space: Space,
    evaluate: Callable[[Design, int], Trial[Model]],
    seed: int,
    size_penalty: float,
    genome: Genome,
) -> Candidate[Model]:
    design = space.design(genome)
    trial = evaluate(design, int(np.random.SeedSequence([seed, *genome]).generate_state(1)[0]))
    fitness = trial.error * (1 + size_penalty * trial.weights)
    return Candidate(design, trial, fitness if math.isfinite(fitness) else math.inf)


def _first_generation(sizes: Sequence[int], count: int, random: np.random.Generator) -> list[Genome]:
    """A Latin hypercube: even a small population covers each gene's whole range."""
    genes = [(random.permutation(count) + random.random(count)) / count * size for size in sizes]
    return [tuple(row) for row in np.array(genes).T.astype(int).tolist()]


def _breed(parents: Sequence[Genome], sizes: Sequence[int], random: np.random.Generator) -> Genome:
    """`parents` is in order of fitness, so the lower of two draws wins a tournament."""
    mother, father = (parents[random.integers(len(parents), size=2).min()] for _ in range(2))
    count = len(sizes)
    child = np.where(random.random(count) < 0.5, mother, father)
    steps = random.choice([-1, 1], count) * np.ceil(np.abs(random.normal(size=count)) * sizes / 4)
    mutated = child + steps * (random.random(count) < 1 / count)
    return tuple(np.clip(mutated, 0, np.subtract(sizes, 1)).astype(int).tolist())

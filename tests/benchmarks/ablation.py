"""What each part of `auto` earns: the error without it, over the error with it.

python -m tests.benchmarks.ablation [--plants FOLDER] [--generated 12] [PART ...]
"""

import argparse
import re
from contextlib import ExitStack, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from tests.benchmarks.accuracy import UNSEEN, above_noise, real_plants
from tests.support.plants import generate
from tests.support.scoring import geometric_mean, play_plant
from trimtab.engine.auto import trackers
from trimtab.engine.auto.blend import Blend
from trimtab_training.artificial import SETS
from trimtab_training.auto import network, plans, relevance, response, windows


def without_forecasters(pattern):
    """The blend is told that they have always been hopeless."""
    improve = Blend._improve

    def shunning(blend):
        true = blend.products
        shunned = np.array([bool(re.fullmatch(pattern, name)) for name in blend.names.tolist()])
        blend.products = true + np.diag(1e9 * blend.usual_error * shunned)
        improve(blend)
        blend.products = true

    return patch.object(Blend, "_improve", shunning)


def without_echo():
    stack = ExitStack()
    stack.enter_context(patch.object(relevance, "FIRST_GUESS", np.zeros(5)))
    for module in (network, plans, relevance):
        stack.enter_context(patch.object(module, "fit_echo", lambda *_: np.zeros(5)))
    return stack


PARTS = {
    "echo": without_echo,
    "finer windows": lambda: patch.object(windows, "SPLITS", 0),
    "refined filters": lambda: patch.object(response, "_refined", lambda z, y, filters, fitted: filters),
    "network trackers": lambda: without_forecasters(r".*network|m\d+"),
    "settled network": lambda: without_forecasters("settled network"),
    "curve tracker": lambda: without_forecasters("curve"),
    "straight tracker": lambda: without_forecasters("straight"),
    "straight tracker with labs": lambda: without_forecasters("straight with labs"),
    "older members": lambda: without_forecasters(r"m\d+"),
    "neighbours": lambda: without_forecasters("neighbours"),
    "last lab": lambda: without_forecasters("last lab"),
    "cautious": lambda: without_forecasters("cautious"),
    "opening the level": lambda: patch.object(trackers, "STEP", np.inf),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plants", type=Path)
    parser.add_argument("--generated", type=int, default=12)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    arguments = parser.parse_args()
    real = [plant for plant, _ in real_plants(arguments.plants)] if arguments.plants else []
    generated = [generate(UNSEEN + number) for number in range(arguments.generated)]

    def measure(removal):
        with removal:
            errors = np.array([play_plant(plant).mae for plant in real + generated])
            return errors, sum(above_noise(number, 0) for number in SETS)

    whole, whole_excess = measure(nullcontext())
    print("| Without | Real | Generated | Most hurt | Artificial, above the noise |")
    for part in arguments.parts:
        errors, excess = measure(PARTS[part]())
        ratios = errors / whole
        groups = [geometric_mean(own) if len(own) else np.nan for own in np.split(ratios, [len(real)])]
        cells = [*groups, ratios.max(), excess / whole_excess]
        print(f"| {part} |", " | ".join(f"{cell:.3f}" for cell in cells), "|", flush=True)


if __name__ == "__main__":
    main()

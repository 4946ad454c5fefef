"""What the parts of `auto` have in common."""

from typing import Self

import numpy as np

from trimtab.arrays import State


class Part:
    """A dataclass of arrays and numbers. Learning replaces them and never writes into them."""

    def state(self, prefix: str) -> State:
        return {f"{prefix}.{name}": np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def restored(cls, state: State, prefix: str) -> Self:
        own = {
            name.removeprefix(f"{prefix}."): state[name] for name in state if name.startswith(f"{prefix}.")
        }
        return cls(**{name: array if array.ndim else array.item() for name, array in own.items()})

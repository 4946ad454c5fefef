"""Names for the array types that all of trimtab uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
# Whatever must outlive a restart: named arrays of numbers or text, so that storing needs no pickle.
State = dict[str, NDArray[Any]]

"""Names for the array types that cross the kernels' edge."""

from typing import Any, TypeAlias

import numpy as np

# Spelled as strings because `numpy.typing` is slow to import.
Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Float32: TypeAlias = "np.ndarray[Any, np.dtype[np.float32]]"
Float64: TypeAlias = "np.ndarray[Any, np.dtype[np.float64]]"

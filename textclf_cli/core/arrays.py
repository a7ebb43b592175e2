"""Names for the NumPy array types that every layer passes around."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]

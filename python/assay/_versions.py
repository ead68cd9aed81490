"""The oldest releases of the optional packages that Assay works with."""

import re
from types import ModuleType

_OLDEST = {"torch": ("PyTorch", 2, 9), "triton": ("Triton", 3, 5), "jax": ("JAX", 0, 8), "cupy": ("CuPy", 14, 0)}


def require_recent(package: ModuleType) -> None:
    name, *oldest = _OLDEST[package.__name__]
    if [int(each) for each in re.findall(r"\d+", package.__version__)[:2]] < oldest:
        raise ImportError(f"Assay needs {name} {oldest[0]}.{oldest[1]} or later, but this is {package.__version__}")

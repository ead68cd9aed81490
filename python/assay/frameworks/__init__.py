"""The array libraries whose kernels can be checked. None is imported before it is needed."""

import functools
import importlib
import importlib.util
import sys

from assay.frameworks.base import Framework

_MODULES = {"torch": "pytorch", "numpy": "numpy_arrays", "cupy": "cupy_arrays", "jax": "jax_arrays"}
_ARRAY_TYPES = {"torch": "Tensor", "numpy": "ndarray", "cupy": "ndarray", "jax": "Array"}


@functools.cache
def framework_named(name: str) -> Framework:
    if name not in _MODULES:
        raise ValueError(f"the framework {name!r} is none of {', '.join(_MODULES)}")
    framework: Framework = importlib.import_module(f"{__name__}.{_MODULES[name]}").FRAMEWORK
    return framework


def framework_of(value: object) -> Framework | None:
    for name, array_type in _ARRAY_TYPES.items():
        if isinstance(value, getattr(sys.modules.get(name), array_type, ())):
            return framework_named(name)
    return None


def is_installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


__all__ = ["Framework", "framework_named", "framework_of", "is_installed"]

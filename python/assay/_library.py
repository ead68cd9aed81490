"""The kernel library's C interface, and why it can't be used."""

import importlib.util
from typing import Any

kernels: Any = importlib.import_module("assay._kernels") if importlib.util.find_spec("assay._kernels") else None
"""None in a package that was built without them."""


def gpu_count() -> int:
    """At least 1. Otherwise it raises an error that says what is missing."""
    if kernels is None:
        raise RuntimeError(
            "this needs a CUDA GPU, and a build of assay-gpu with its kernels. This one was built without a GPU, "
            "without nvcc, or for only some op families; install it again on the GPU's machine, or with CUDAARCHS set"
        )
    try:
        return int(kernels.device_count())
    except RuntimeError as error:
        raise RuntimeError(f"this needs a CUDA GPU, but none can be used here ({error})") from None

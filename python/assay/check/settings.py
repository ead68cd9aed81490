"""PyTorch's global settings, which a kernel or a reference may change, and a check must leave as they were."""

import functools
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

Setting = tuple[Callable[[], Any], Callable[[Any], object]]


def _attribute(owner: object, name: str) -> Setting:
    return functools.partial(getattr, owner, name), functools.partial(setattr, owner, name)


def _settings(torch: Any) -> list[Setting]:
    """Setting an older switch for TF32 sets the newer ones, and a precision that isn't set follows a more general one.

    So the older and the general come first.
    """
    backends = torch.backends
    cudnn, onednn, matmul = backends.cudnn, backends.mkldnn, backends.cuda.matmul
    precisions = (backends, cudnn, matmul, cudnn.conv, cudnn.rnn, onednn.matmul, onednn.conv, onednn.rnn)
    return [
        (torch.get_default_dtype, torch.set_default_dtype),
        (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
        (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
        *(_attribute(cudnn, name) for name in ("allow_tf32", "enabled", "benchmark", "deterministic")),
        *(_attribute(each, "fp32_precision") for each in precisions),
        *(_attribute(matmul, f"allow_{each}_reduced_precision_reduction") for each in ("fp16", "bf16")),
        _attribute(matmul, "allow_fp16_accumulation"),
    ]


def _read(get: Callable[[], Any]) -> Any:
    """None for an older switch that contradicts a newer one, which PyTorch refuses to read."""
    try:
        return get()
    except RuntimeError:
        return None


@functools.cache
def _use_up_warnings(torch: Any) -> None:
    """PyTorch 2.9.0 warns of the first look at an older switch, which is no doing of the user's."""
    with warnings.catch_warnings(action="ignore"):
        for get, _ in _settings(torch):
            _read(get)


class TorchSettings:
    """As they are now."""

    def __init__(self) -> None:
        torch = sys.modules["torch"]
        _use_up_warnings(torch)
        self._values = [(get, set_, _read(get)) for get, set_ in _settings(torch)]
        self._device = torch.get_default_device()

    def put_back(self) -> None:
        for get, set_, value in self._values:
            if value is not None and _read(get) != value:
                set_(value)

    @contextmanager
    def restored(self) -> Iterator[None]:
        """A solution may change them for itself, but not for the code that it is held against."""
        others = TorchSettings()
        self.put_back()
        try:
            with nullcontext() if others._device == self._device else self._device:
                yield
        finally:
            others.put_back()


@contextmanager
def settings_kept(gpu: int | None) -> Iterator[None]:
    """And the state of its random numbers, and whether it records gradients."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            has_generator = gpu is not None and torch.cuda.is_initialized()
            stack.enter_context(torch.random.fork_rng([gpu] if has_generator else []))
            stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
            stack.callback(TorchSettings().put_back)
        yield


def seed_generators() -> None:
    """Two runs can be compared only on the same inputs."""
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)

"""Arguments that their user makes from sizes."""

import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy

from assay._errors import users_code
from assay.sweep.sizes import Lengths


def checked_sizes(sizes: Mapping[str, object]) -> dict[str, int | list[int]]:
    checked: dict[str, Any] = {name: list(each) if isinstance(each, Sequence) else each for name, each in sizes.items()}
    for name, each in checked.items():
        lengths = each if isinstance(each, list) else [each]
        if not lengths or not all(type(length) is int and length >= 0 for length in lengths):
            raise TypeError(f"the size {name} is a whole number or a list of them, not {sizes[name]!r}")
    return checked


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(numpy.random.set_state, numpy.random.get_state())
        random.seed(seed)
        numpy.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
            stack.enter_context(torch.random.fork_rng(gpus))
            torch.manual_seed(seed % 2**63)
        yield


@dataclass(frozen=True)
class Inputs:
    make: Callable[..., object]
    sizes: Mapping[str, int | list[int]]

    @property
    def example(self) -> dict[str, int]:
        return {name: each[0] if isinstance(each, list) else each for name, each in self.sizes.items()}

    def made(self, lengths: Lengths, seed: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Positional and keyword arguments."""
        with _seeded(seed), users_code("the function that makes the inputs"):
            made = self.make(**{**self.example, **lengths})
        if made is None:
            raise TypeError("the function given to assay.inputs must return the arguments")
        if isinstance(made, Mapping):
            return (), dict(made)
        return tuple(made) if isinstance(made, tuple | list) else (made,), {}

    def spliced(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], lengths: Lengths, seed: int
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A call's arguments, among which it stands."""
        positional, keywords = self.made(lengths, seed)
        return tuple(one for each in args for one in (positional if each is self else [each])), {**keywords, **kwargs}


def inputs(make: Callable[..., object], /, **sizes: int | Sequence[int]) -> Inputs:
    """Stands for the arguments that `make(**sizes)` returns: one, a tuple, or a dict of keyword arguments.

    A number is the example of a size that an edge sweep varies, and a list gives the only values. `make` refuses
    sizes by raising an exception. Its random numbers are seeded.
    """
    if not callable(make):
        raise TypeError("assay.inputs takes a function that makes the arguments, not the arguments themselves")
    return Inputs(make, checked_sizes(sizes))


def inputs_among(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Inputs | None:
    found = [each for each in args if isinstance(each, Inputs)]
    if len(found) > 1 or any(isinstance(each, Inputs) for each in kwargs.values()):
        raise TypeError("a call takes one assay.inputs, as a positional argument; its function can return a dict")
    return found[0] if found else None

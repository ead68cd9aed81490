"""A long reference's steps, recorded once and then replayed without its Python code, autograd or a dispatch mode.

A check runs its reference some twenty times. A recurrence has thousands of small steps, so nearly all of that time
would go to the host. On a GPU each kind of run is also captured as a graph, after which the host has no part in it.
"""

import functools
import gc
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from assay._errors import users_code
from assay.reference.float64 import Arguments, Float64, Keywords, operands_in, targets_in, tensors_in
from assay.reference.operators import Operator
from assay.reference.outlining import StorageSet

Tensors = dict[str, torch.Tensor]

_PLACE = "_assay_place"
_MAX_CAPTURED_ELEMENTS = 1 << 24
"""Larger steps keep a GPU busy anyway, and a graph would hold on to their memory."""


class _Place(NamedTuple):
    """Of a tensor on a tape."""

    tape: int
    position: int
    address: int


class _Reference(int):
    """Stands among a step's arguments for the tensor at that index."""


@dataclass
class _Step:
    operator: Operator | None
    """None for the widening of a tensor."""
    args: list[Any]
    kwargs: Keywords
    results: list[int]
    is_backward: bool
    operands: list[int]
    last_uses: list[int] = field(default_factory=list)


def _filled(value: Any, tensors: list[Any]) -> Any:
    if type(value) is _Reference:
        return tensors[value]
    return [tensors[each] if type(each) is _Reference else each for each in value] if type(value) is list else value


def _address_of(tensor: torch.Tensor) -> int:
    return int(tensor.data_ptr()) if tensor.layout == torch.strided else 0


@functools.cache
def _capturing_stream(device: torch.device) -> torch.cuda.Stream:
    stream = torch.cuda.Stream(device)
    with torch.cuda.stream(stream):  # cuBLAS can't set itself up during a capture
        one = torch.ones(2, 2, dtype=torch.float64, device=device)
        torch.addmm(one[0], one @ one, one)
    return stream


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _captured(graph: torch.cuda.CUDAGraph, pool: Any, device: torch.device) -> Iterator[None]:
    """Garbage may hold GPU memory or another graph, and freeing those would spoil the capture."""
    with without_garbage_collection(), torch.cuda.stream(_capturing_stream(device)):
        graph.capture_begin(pool, capture_error_mode="relaxed")
        try:
            yield
        finally:
            graph.capture_end()


class Tape:
    def __init__(self) -> None:
        self.is_valid = True
        self.reads_values = False
        """The reference's own code has looked at integers, so the steps hold only for those."""
        self._tensors: list[torch.Tensor | None] = []
        """The constants. Each other tensor has a None."""
        self._steps: list[_Step] = []
        self._inputs: dict[str, int] = {}
        self._outputs: dict[str, int] = {}
        self._made = StorageSet()
        self._can_capture = True
        self._has_run_plainly = False
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, torch.Generator | None, Tensors]] = {}
        self._graph_inputs: Tensors = {}

    def _add(self, tensor: torch.Tensor, is_constant: bool = False) -> int:
        self._tensors.append(tensor if is_constant else None)
        self._can_capture &= tensor.is_cuda and tensor.numel() <= _MAX_CAPTURED_ELEMENTS
        if not is_constant:
            setattr(tensor, _PLACE, _Place(id(self), len(self._tensors) - 1, _address_of(tensor)))
        return len(self._tensors) - 1

    def _index_of(self, tensor: torch.Tensor) -> int:
        place = vars(tensor).get(_PLACE)
        if place is not None and place.tape == id(self):
            self.is_valid &= place.address == _address_of(tensor)
            return int(place.position)
        self.is_valid &= tensor not in self._made  # Made by means that no mode sees
        return self._add(tensor, is_constant=True)

    def start(self, inputs: Tensors) -> None:
        self._inputs = {name: self._add(each) for name, each in inputs.items()}
        self._made.add(inputs.values())

    def _stand_in(self, value: Any, operands: list[int]) -> Any:
        if isinstance(value, torch.Tensor):
            operands.append(self._index_of(value))
            return _Reference(operands[-1])
        return [self._stand_in(each, operands) for each in value] if isinstance(value, (list, tuple)) else value

    def record(
        self, operator: Operator | None, args: Arguments, kwargs: Keywords, result: Any, is_backward: bool
    ) -> None:
        if operator is not None and operator.name == "detach":  # Autograd makes one for each result that it saves
            setattr(result, _PLACE, _Place(id(self), self._index_of(args[0]), _address_of(result)))
            return
        results, operands = tensors_in(result), list[int]()
        arguments = self._stand_in(args, operands)
        keywords = {key: self._stand_in(each, operands) for key, each in kwargs.items()}
        if operator is not None:
            self._note_limits(operator, args, kwargs, results)
        if operator is None or not operator.is_view:
            self._made.add(results)
        self._steps.append(_Step(operator, arguments, keywords, list(map(self._add, results)), is_backward, operands))

    def _note_limits(self, operator: Operator, args: Arguments, kwargs: Keywords, results: list[torch.Tensor]) -> None:
        self.is_valid &= all(each in self._made for each in targets_in(operator, args, kwargs))
        if not (results or operator.mutated):  # It gives the reference's code a number
            self.reads_values = True
            self.is_valid &= not any(each.is_floating_point() for each in operands_in(args, kwargs))
        elif operator.reads_values(args):
            self.reads_values, self._can_capture = True, False
            self.is_valid &= not (operator.name != "index" and args[0].is_floating_point())
        else:
            self._can_capture &= operator.can_be_captured(operands_in(args, kwargs))

    def finish(self, outputs: Tensors) -> None:
        """Drops the steps that nothing needs, and notes where each tensor can be freed."""
        self._outputs = {name: self._index_of(each) for name, each in outputs.items()}
        needed, kept = set(self._outputs.values()), []
        for step in reversed(self._steps):
            writes = step.operator is not None and (step.operator.mutated or step.operator.statistics)
            if writes or not needed.isdisjoint(step.results):
                step.last_uses = [each for each in {*step.operands, *step.results} if each not in needed]
                needed.update(step.operands)
                kept.append(step)
        self._steps = kept[::-1]

    def _interpret(self, inputs: Mapping[str, torch.Tensor], mode: Float64) -> Tensors:
        tensors: list[Any] = list(self._tensors)
        for name, index in self._inputs.items():
            tensors[index] = inputs[name]
        for step in self._steps:
            operator, args = step.operator, [_filled(each, tensors) for each in step.args]
            kwargs = {key: _filled(each, tensors) for key, each in step.kwargs.items()} if step.kwargs else {}
            if operator is None:
                result = mode.widened_tensor(args[0])
            elif operator.is_view:
                result = operator.overload(*args, **kwargs)
            else:
                mode.replays_backward_step = step.is_backward
                result = mode.step(operator, tuple(args), kwargs)
            for index, tensor in zip(step.results, tensors_in(result), strict=True):
                tensors[index] = tensor
            for index in step.last_uses:
                tensors[index] = None
        return {name: tensors[index] for name, index in self._outputs.items()}

    def replay(self, inputs: Tensors, kind: Hashable, mode_for: Callable[[Tensors], Float64], seed: int) -> Tensors:
        """Runs of one `kind` differ only in their inputs and seeds. The results last until the next replay."""
        # A plain run is often the only one of its kind, and a capture costs more than one run.
        is_worth_capturing = kind is not None or self._has_run_plainly
        self._has_run_plainly |= kind is None
        if self._can_capture and is_worth_capturing and kind not in self._graphs:
            self._graph_inputs = self._graph_inputs or {name: torch.empty_like(each) for name, each in inputs.items()}
            self._capture(kind, mode_for(self._graph_inputs))
        if kind not in self._graphs:
            with torch.no_grad(), users_code("the reference"):
                return self._interpret(inputs, mode_for(inputs))
        graph, generator, outputs = self._graphs[kind]
        for name, each in inputs.items():
            self._graph_inputs[name].copy_(each)
        if generator is not None:
            generator.manual_seed(seed)
        graph.replay()
        return outputs

    def _capture(self, kind: Hashable, mode: Float64) -> None:
        graph, generator = torch.cuda.CUDAGraph(), getattr(mode, "generator", None)
        if generator is not None:
            graph.register_generator_state(generator)
        pool = next((earlier.pool() for earlier, _, _ in self._graphs.values()), None)
        device = next(iter(self._graph_inputs.values())).device
        try:
            with torch.no_grad(), _captured(graph, pool, device):
                outputs = self._interpret(self._graph_inputs, mode)
        except RuntimeError:
            self._can_capture = False
            with _captured(
                torch.cuda.CUDAGraph(), None, device
            ):  # PyTorch's generators work again only after one succeeds
                torch.zeros(1, device=device)
            return
        self._graphs[kind] = graph, generator, outputs

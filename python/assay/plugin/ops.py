"""Ops and variants that a Python plugin declares."""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, TypeVar

from assay import _harness
from assay._effects import ARGUMENT, RESULT, by_name
from assay._errors import Refused, last_line
from assay._slots import Slot
from assay._types import FLOAT_BITS, type_named
from assay.check.arguments import Function, plain_name, signature_of
from assay.check.outputs import output_names
from assay.frameworks import framework_named, is_installed
from assay.plugin.axes import for_engine, sizes_in
from assay.plugin.made_inputs import Made, MadeInputs
from assay.plugin.tensors import Tensor
from assay.plugin.variants import Setting, Variant, binder
from assay.reference import Formula, Reference, declare_reference, declare_work, reference_for
from assay.sweep.inputs import Inputs, checked_sizes

Decorated = TypeVar("Decorated", bound=Function)

_DEFAULT_SIZE = 64
_declared: list[tuple[str, bool, Callable[[_harness.Builder], None]]] = []


@contextmanager
def registering() -> Iterator[None]:
    """Hands the engine what a plugin declares meanwhile. Elsewhere, as in a test, a declaration has no effect."""
    _declared.clear()
    yield
    for name, extends, declare in _declared:
        _harness.register(name, extends, declare)


class Op:
    """An op whose reference is a Python function. Calling it calls that function."""

    def __init__(
        self,
        reference: Function,
        name: str,
        tensors: Mapping[str, Tensor],
        returns: Mapping[str, Tensor] | None,
        inputs: Inputs | None,
        sizes: Mapping[str, int | list[int]],
        dtypes: Sequence[str] | None,
        framework: str,
        least_size: int,
        flops: Callable[..., float] | None,
    ) -> None:
        signature = signature_of(reference)
        parameters = dict(signature.parameters) if signature else {}
        if unknown := [each for each in tensors if parameters and each not in parameters]:
            raise TypeError(f"{name} has no parameter {unknown[0]}, for which assay.op describes a tensor")
        self.made = MadeInputs(inputs, list(parameters)) if inputs else None
        self.reference, self.name, self.returns = reference, name, returns
        self.dtypes = dtypes or ([self.made.dtype] if self.made else ["f32", "f16", "bf16"])
        given = [*self.made.example.tensors, *self.made.example.constants] if self.made else list(tensors)
        self.framework, self.least_size, self.flops = framework, least_size, flops
        self.tensors = {each: tensors[each] for each in parameters or tensors if each in tensors}
        described = [*tensors.values(), *(returns or {}).values()]
        names = [size for each in described for axis in (*each.axes, *(each.indices or ())) for size in sizes_in(axis)]
        if unused := [each for each in sizes if each not in names and each not in parameters]:
            raise ValueError(f"sizes has {unused[0]}, but no tensor of {name} has that axis")
        self.sizes = {each: sizes.get(each, _DEFAULT_SIZE) for each in [*names, *sizes]}
        self.sizes |= inputs.sizes if inputs else {}
        self.options = [each for each in parameters.values() if each.name not in given and each.name not in self.sizes]
        if missing := [each.name for each in self.options if each.default is each.empty]:
            raise TypeError(f"the parameter {missing[0]} of {name} needs a default, or an assay.tensor in assay.op")
        self._references: dict[object, Reference | Exception] = {}
        self._variants: list[Variant] = []
        functools.update_wrapper(self, reference, updated=())
        _declared.append((name, False, self._declare))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.reference(*args, **kwargs)

    def variant(self, name: str, **claims: Any) -> Callable[[Decorated], Decorated]:
        """Adds an implementation. The keywords are those of `assay.extend`."""

        def add(function: Decorated) -> Decorated:
            self._variants.append(Variant.described(name, function, **{"framework": self.framework, **claims}))
            return function

        return _require_name(name, add)

    def _declare_params(self, builder: _harness.Builder) -> None:
        builder.summary((inspect.getdoc(self.reference) or "").partition("\n")[0])
        builder.dtypes(list(self.dtypes))
        for name, example in self.sizes.items():
            if isinstance(example, list):
                builder.listed_size(name, example)
            else:
                builder.size(name, example, self.least_size)
        for option in self.options:
            if isinstance(option.default, bool | int | float | str):
                others = typing.get_args(option.annotation) if typing.get_origin(option.annotation) is Literal else ()
                choices = [each for each in dict.fromkeys([option.default, *others]) if isinstance(each, str)]
                builder.option(
                    option.name, float(option.default) if option.annotation is float else option.default, choices
                )

    def _reference_for(
        self, builder: _harness.Builder, inputs: tuple[Slot, ...], made: Made | None
    ) -> Reference | Exception:
        key = (inputs, tuple(builder.params().items()))
        params = {**builder.params(), **(made.constants if made else {})}
        samples = {name: each.array for name, each in made.tensors.items()} if made else None
        if key not in self._references:
            formula = Formula(by_name(binder(self.reference, inputs, params, self.name), "the reference"), inputs)
            try:
                reference = self._references[key] = reference_for(formula, framework_named(self.framework), samples)
                reference.samples = None  # A sweep would keep those of every case
            except Exception as error:
                self._references[key] = error
        return self._references[key]

    def _outputs(self, builder: _harness.Builder, reference: Reference, inputs: Sequence[Slot]) -> list[Slot]:
        marked = sum(slot.is_written for slot in inputs)
        results = [each for each in reference.outline.outputs[marked:] if each.source[0] == RESULT]
        updates = [each for each in reference.outline.outputs if each.source[0] == ARGUMENT]
        names = list(map(plain_name, output_names([each.source for each in results])))
        if self.returns is not None:
            described = names if set(names) == set(self.returns) else list(self.returns)
            slots = [self.returns[name].slot(name, "output", builder) for name in described]
            if [slot.shape for slot in slots] != [each.shape for each in results]:
                shapes = [list(each.shape) for each in results]
                raise ValueError(f"{self.name} returns the shapes {shapes}, not those that `returns` describes")
        else:
            ordinary = builder.dtype if FLOAT_BITS.get(builder.dtype, 0) >= 16 else "f32"
            types = [ordinary if each.type == "f64" else each.type for each in results]
            taken = [slot.name for slot in inputs]
            slots = [
                Slot(name + "_" * (name in taken), "output", type_, each.shape)
                for name, type_, each in zip(names, types, results, strict=True)
            ]
        given = {slot.name: slot for slot in inputs}
        slots += [
            Slot(f"updated_{each.source[1]}", "output", given[str(each.source[1])].type, each.shape) for each in updates
        ]
        found = [*results, *updates]
        return [
            dataclasses.replace(slot, has_gradient=each.is_differentiable)
            for slot, each in zip(slots, found, strict=True)
        ]

    def _declare_inputs(self, builder: _harness.Builder) -> tuple[tuple[Slot, ...], Made | None]:
        if self.made:
            return self.made.declare(builder)
        inputs = tuple(each.slot(name, "input", builder) for name, each in self.tensors.items())
        for slot, described in zip(inputs, self.tensors.values(), strict=True):
            axes = for_engine(described.axes, builder.params())
            builder.add_tensor(slot.name, slot.role, axes, slot.type, slot.has_gradient)
            described.declare_values(slot.name, builder)
        return inputs, None

    def _declare(self, builder: _harness.Builder) -> None:
        self._declare_params(builder)
        inputs, made = self._declare_inputs(builder)
        reference = self._reference_for(builder, inputs, made)
        if isinstance(reference, Exception):
            self._declare_failure(builder, reference, inputs)
        else:
            outputs = self._outputs(builder, reference, inputs)
            for slot in outputs:
                axes = self.returns[slot.name].axes if self.returns and slot.name in self.returns else slot.shape
                builder.add_tensor(
                    slot.name, "output", for_engine(axes, builder.params()), slot.type, slot.has_gradient
                )
            if reference.outline.trace and not made and reference.rows is None:
                from assay.check.rows import split_into_rows

                with suppress(MemoryError):
                    split_into_rows(reference, [*inputs, *outputs], [])
            declare_reference(builder, reference, [*inputs, *outputs])
            flops = typing.cast(float, binder(self.flops, (), builder.params(), "flops")({})) if self.flops else None
            declare_work(builder, reference, [*inputs, *outputs], flops)
        for variant in self._variants:
            variant.declare(
                builder, None if isinstance(reference, Exception) else reference, made.constants if made else {}
            )

    def _declare_failure(self, builder: _harness.Builder, error: Exception, inputs: Sequence[Slot]) -> None:
        """A reference that works on its example may refuse other parameters. One that never works fails its cases."""
        if any(not isinstance(each, Exception) for each in self._references.values()):
            raise Refused("params", f"are refused by the reference: {last_line(error)}")

        def fail(call: _harness.Call) -> None:
            raise error

        builder.add_tensor("out", "output", [], "f32", True)
        builder.set_reference(fail, any(slot.has_gradient for slot in inputs))


def _require_name(name: object, decorator: Callable[[Decorated], Decorated]) -> Callable[[Decorated], Decorated]:
    if not isinstance(name, str):
        raise TypeError('a variant needs a name, as in @my_op.variant("triton")')
    return decorator


def op(
    *,
    name: str | None = None,
    sizes: Mapping[str, int | Sequence[int]] | None = None,
    dtypes: Sequence[object] | None = None,
    returns: Tensor | Mapping[str, Tensor] | None = None,
    framework: str | None = None,
    allow_empty: bool = False,
    flops: Callable[..., float] | None = None,
    **tensors: Tensor | Inputs,
) -> Callable[[Function], Op]:
    """Declares an op whose reference is the decorated function. Its parameters that have defaults become the op's.

    Args:
        name: By default the function's.
        sizes: An example of each size that the tensors' axes name, or a list of its only values.
        dtypes: The types that a case may ask for. The first is the default. Otherwise f32, f16 and bf16.
        returns: The outputs, by name. Otherwise they have the reference's shapes and the case's type.
        framework: Whose arrays the variants get. By default PyTorch's, or NumPy's if it isn't installed.
        allow_empty: Let sizes be 0.
        flops: Gives the operations of a forward call from the sizes, by name, in place of the reference's count.
        tensors: An `assay.tensor` for each of the function's tensors, or else `inputs=assay.inputs(...)`.
    """
    inputs = given if isinstance(given := tensors.get("inputs"), Inputs) else None
    described = {key: each for key, each in tensors.items() if isinstance(each, Tensor)}
    if inputs and described:
        raise TypeError("assay.op takes either assay.inputs or an assay.tensor for each tensor")
    if wrong := [key for key, each in tensors.items() if key not in described and not (inputs and each is inputs)]:
        raise TypeError(f"assay.op has no option {wrong[0]}; a tensor is described by assay.tensor(...)")

    def declare(reference: Function) -> Op:
        return Op(
            reference,
            name or reference.__name__,
            described,
            {"out": returns} if isinstance(returns, Tensor) else returns,
            inputs,
            checked_sizes(sizes or {}),
            [type_named(each) for each in ([dtypes] if isinstance(dtypes, str) else dtypes or ())],
            framework or _default_framework(),
            0 if allow_empty else 1,
            flops,
        )

    return declare


def _default_framework() -> str:
    return "torch" if is_installed("torch") else "numpy"


def extend(
    op: str,
    name: str,
    *,
    framework: str | None = None,
    compute: object = None,
    accumulate: object = None,
    deterministic: bool = False,
    batch_invariant: bool = False,
    consumes_saved: bool = False,
    scratch: str | Sequence[str] = (),
    strided: bool = False,
    device: Literal["cuda", "cpu"] | None = None,
    tune: Mapping[str, Iterable[Setting]] | None = None,
    constraint: Callable[..., object] | None = None,
) -> Callable[[Decorated], Decorated]:
    """Adds the decorated function as a variant of a built-in op or of another plugin's.

    It takes the op's tensors and parameters by name. It writes into the outputs that it takes, and returns the others.

    Args:
        framework: "torch", "cupy", "jax" or "numpy".
        compute: Its arithmetic. By default, what eager PyTorch would use.
        accumulate: The type of its sums, where that is narrower than f32.
        deterministic: Claims the same bits in every run.
        batch_invariant: Claims that a row of the outputs has the same bits whatever else is in the batch.
        consumes_saved: Lets the backward pass overwrite its upstream gradients and what was saved, so that it can't run
            twice.
        scratch: The names of the inputs that it may overwrite.
        strided: It also takes padded, transposed and spaced inputs, which edge sweeps then try.
        device: The only one that it runs on. By default it runs on the run's own.
        tune: The values of each parameter that `assay tune` searches. The first ones are the default.
        constraint: Says whether to try a configuration. It takes those parameters, the op's and `dtype` by name.
    """

    def add(function: Decorated) -> Decorated:
        variant = Variant.described(
            name,
            function,
            framework or _default_framework(),
            compute,
            accumulate,
            deterministic,
            consumes_saved,
            strided,
            device,
            tune,
            constraint,
            scratch,
            batch_invariant,
        )
        _declared.append((op, True, variant.declare))
        return function

    return _require_name(name, add)

"""A plugin's function as a variant, which takes an op's tensors and parameters by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from assay import _harness
from assay._effects import ARGUMENT, RESULT, by_name
from assay._errors import Unsupported
from assay._slots import Array, Slot, slots_of
from assay._types import arithmetic_named
from assay.check.arguments import Function, signature_of
from assay.check.kernel import Claims, Kernel
from assay.check.outputs import Expected
from assay.check.types import arithmetic_for
from assay.check.variables import is_module
from assay.frameworks import framework_named
from assay.reference import Reference

Setting = bool | int | float | str

_ONLY_DEVICE: dict[str, Literal["cuda", "cpu"]] = {"numpy": "cpu", "cupy": "cuda"}


def _named_parameters(function: Function) -> dict[str, bool] | None:
    """Whether each is required. None for a function that doesn't name them, as a compiled one may not."""
    signature = signature_of(function)
    parameters = list(signature.parameters.values()) if signature else []
    if signature is None or any(each.kind in (each.VAR_POSITIONAL, each.POSITIONAL_ONLY) for each in parameters):
        return None
    return {each.name: each.default is each.empty for each in parameters if each.kind != each.VAR_KEYWORD}


def binder(
    function: Function, slots: Sequence[Slot], params: Mapping[str, object], title: str
) -> Callable[[Mapping[str, Array]], object]:
    names = _named_parameters(function)
    if names is None:
        return lambda arrays: function(*(arrays[slot.name] for slot in slots if slot.is_read))
    constants = {**params, **{slot.name: None for slot in slots}}
    unknown = [name for name, is_required in names.items() if is_required and name not in constants]
    taken = {name: value for name, value in constants.items() if name in names}
    ignored = [slot for slot in slots if slot.is_read and slot.name not in names]

    def invoke(arrays: Mapping[str, Array]) -> object:
        if unknown:
            raise TypeError(f"{title} takes {unknown[0]}, but the op has only {', '.join(constants)}")
        if needed := [slot.name for slot in ignored if not slot.is_optional]:
            raise TypeError(f"{title} doesn't take {needed[0]}, which every case of the op has")
        if ignored:
            raise Unsupported(f"{title} doesn't take {ignored[0].name}")
        return function(**{**taken, **arrays})

    return invoke


def _space_of(tune: Mapping[str, Iterable[Setting]]) -> dict[str, list[Setting]]:
    if not isinstance(tune, Mapping):
        raise TypeError(f'tune gives the values of each parameter, as in {{"BLOCK": [128, 256]}}, not {tune!r}')
    space: dict[str, list[Setting]] = {
        name: list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        for name, values in tune.items()
    }
    for name, values in space.items():
        if wrong := [each for each in values if not isinstance(each, Setting)]:
            raise TypeError(f"a value of {name} is a Python number, a string or a bool, not {wrong[0]!r}")
    return space


@dataclass(frozen=True)
class Variant:
    name: str
    function: Function
    framework: str
    claims: Claims
    space: Mapping[str, list[Setting]]
    constraint: Function | None
    scratch: Sequence[str]

    @classmethod
    def described(
        cls,
        name: str,
        function: Function,
        framework: str,
        compute: object = None,
        accumulate: object = None,
        deterministic: bool = False,
        consumes_saved: bool = False,
        strided: bool = False,
        device: Literal["cuda", "cpu"] | None = None,
        tune: Mapping[str, Iterable[Setting]] | None = None,
        constraint: Function | None = None,
        scratch: str | Sequence[str] = (),
        batch_invariant: bool = False,
    ) -> Self:
        if constraint and not tune:
            raise TypeError("a constraint needs `tune`, whose configurations it chooses among")
        if device not in (None, "cuda", "cpu"):
            raise ValueError(f'device is "cuda" or "cpu", not {device!r}')
        framework_named(framework)
        place = device or _ONLY_DEVICE.get(framework)
        claims = Claims(
            arithmetic_named(compute),
            arithmetic_named(accumulate),
            deterministic,
            consumes_saved,
            batch_invariant,
            strided,
            place,
        )
        overwritten = [scratch] if isinstance(scratch, str) else list(scratch)
        return cls(name, function, framework, claims, _space_of(tune or {}), constraint, overwritten)

    def _declare_space(self, builder: _harness.Builder, params: Mapping[str, object]) -> None:
        for name, values in self.space.items():
            builder.tune(name, values)
        if (constraint := self.constraint) is None:
            return
        title = f"the constraint of {self.name}"
        takes = _named_parameters(constraint) or {}
        holds = binder(constraint, (), params, title)
        builder.constrain(lambda chosen: bool(holds({name: chosen[name] for name in chosen if name in takes})))

    def declare(
        self,
        builder: _harness.Builder,
        reference: Reference | None = None,
        constants: Mapping[str, object] | None = None,
    ) -> None:
        slots = slots_of(builder)
        if unknown := [
            each for each in self.scratch if not any(slot.name == each and not slot.is_written for slot in slots)
        ]:
            raise TypeError(f"the variant {self.name} has {unknown[0]} as scratch, but that is no input of the op")
        of_op = [slot.name for slot in reference.formula.inputs if slot.is_scratch] if reference else []
        overwritten = [*self.scratch, *of_op, *(reference.outline.overwritten if reference else ())]
        slots = [replace(slot, is_leaf=slot.name not in overwritten) for slot in slots]
        names = _named_parameters(self.function) or {}
        written = [slot for slot in slots if slot.is_written]

        def may_convert(slot: Slot, type_: str) -> bool:
            """As a reference that multiplies bf16 by f32 weights returns f32, so may a variant.

            Indices may be as wide as frameworks make them.
            """
            if reference is None:
                return (slot.type, type_) == ("i32", "i64")
            return dict(zip(written, reference.native_types(), strict=False)).get(slot) == type_

        if taken := [name for name in self.space if name in builder.params() or name in [each.name for each in slots]]:
            raise TypeError(f"the variant {self.name} tunes {taken[0]}, but the op already has that name")
        if self.space and _named_parameters(self.function) is None:
            raise TypeError(f"the variant {self.name} must name its parameters, to be given those that are tuned")
        params = {**builder.params(), **(constants or {}), **dict.fromkeys(self.space)}
        passed = [slot.name for slot in written if slot.role == "in_out" or slot.name in names]
        # The outputs of a C++ op have only their names for keys.
        paths = reference.outline.sources if reference else [(RESULT, slot.name) for slot in written]
        sources = {
            slot.name: path if path[0] in (RESULT, ARGUMENT) else (RESULT, slot.name)
            for slot, path in zip(written, paths, strict=False)
            if slot.name not in passed
        }
        kernel = Kernel(
            by_name(binder(self.function, slots, params, f"the variant {self.name}"), "the kernel"),
            framework_named(self.framework),
            slots,
            self.claims.by_default(arithmetic_for(slots, reference, _harness.gpu_in_use())),
            Expected(passed, sources, may_convert=may_convert, has_binding_keys=reference is not None),
            overwritten=[slot.name for slot in slots if slot.name in overwritten and slot.is_read],
            is_module=is_module(self.function),
            may_lack_backward=True,
            has_python_reference=reference is not None,
        )
        builder.add_variant(self.name, kernel)
        self._declare_space(builder, {**params, "dtype": builder.dtype})

"""Element types and arithmetics by their names, from the engine's tables."""

from assay import _harness

TYPES = {each.name: each for each in _harness.element_types()}
FLOAT_BITS = {name: each.bits for name, each in TYPES.items() if each.is_float}
ORDINARY_FLOATS = [name for name, bits in FLOAT_BITS.items() if bits >= 16]
"""Those that a reference's float64 stands in for. A cast to a narrower one is part of what it means."""


def type_named(dtype: object) -> str:
    """From any framework's type, or any spelling of one."""
    spelling = getattr(dtype, "__name__", None) or str(dtype)
    if name := _harness.type_name(spelling):
        return name
    raise TypeError(f"Assay has no type {spelling}")


def default_arithmetic(types: list[str]) -> str:
    """What eager PyTorch would use: the narrowest type of 16 bits or more."""
    return next((name for name in ("bf16", "f16", "f32", "f64") if name in types), "f32")


def arithmetic_named(name: object) -> str | None:
    return None if name is None else _harness.arithmetic_name(name if isinstance(name, str) else type_named(name))

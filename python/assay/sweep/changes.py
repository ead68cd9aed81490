"""An edge case is a set of changes to the example. Its text names it, and makes it again."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, cast

from assay import _harness

Aspect = Literal[
    "length", "data", "strides", "upstream", "repeated", "spare_rows", "configuration", "after_larger", "giant"
]

VALUES = (
    *("large", "small", "negative", "offset", "negative_offset", "masked", "nans", "zeros", "ties", "subnormal"),
    *("large_integers", "dead"),
)
LAYOUTS = ("padded", "transposed", "spaced", "misaligned")
UPSTREAMS = ("expanded", "transposed", "padded")
_FORMS = {
    "length": r"[1-9]\d*",
    "data": "|".join(VALUES),
    "strides": "|".join(LAYOUTS),
    "upstream": "|".join(UPSTREAMS),
    "repeated": r"\d+",
    "spare_rows": "true",
    "configuration": r"\d+",
    "after_larger": "true",
    "giant": "true",
}
_KINDS = {
    "upstream": "strided upstream",
    "repeated": "unbroadcast",
    "spare_rows": "spare rows",
    "after_larger": "after a larger call",
}


@dataclass(frozen=True)
class Change:
    subject: str
    """A size, a tensor or an autotuned kernel."""
    aspect: Aspect
    value: str

    @classmethod
    def length(cls, size: str, length: int) -> "Change":
        return cls(size, "length", str(length))

    @property
    def is_extreme(self) -> bool:
        return self.aspect == "length" and int(self.value) >= _harness.LONG_ROW

    @property
    def kind(self) -> str:
        """As the option `never` names it."""
        if self.aspect == "length":
            return f"{'long' if self.is_extreme else 'other'} {self.subject}"
        if self.aspect == "strides" and self.value != "misaligned":
            return "strided"
        return self.value if self.aspect in ("data", "strides") else _KINDS.get(self.aspect, self.aspect)

    def __str__(self) -> str:
        key = self.subject if self.aspect == "length" else f"{self.subject}.{self.aspect}".lstrip(".")
        return f"{key}={self.value}"


Case = tuple[Change, ...]
GIANT = Change("", "giant", "true")
"""Lets a case's lengths take its offsets past 2^31."""


def text_of(case: Iterable[Change]) -> str:
    return ":".join(map(str, case))


def lengths_in(case: Iterable[Change]) -> dict[str, int]:
    return {each.subject: int(each.value) for each in case if each.aspect == "length"}


def case_named(text: str, sizes: Collection[str], tensors: Collection[str]) -> Case:
    """From its text, or from a whole id. Empty for any other text."""
    case: list[Change] = []
    for part in text.rpartition("edges:")[2].strip(":").split(":"):
        key, _, value = part.partition("=")
        subject, _, aspect = (key, "", "length") if key in sizes else key.rpartition(".")
        is_known = aspect in ("length", "configuration") or subject in (
            ("",) if aspect in ("upstream", "after_larger", "giant") else tensors
        )
        if not (is_known and aspect in _FORMS and re.fullmatch(_FORMS[aspect], value)):
            return tuple(case) if "edges:" in text else ()
        case.append(Change(subject, cast(Aspect, aspect), value))
    return tuple(case)


def checked_kinds(never: str | Iterable[str], sizes: Collection[str]) -> set[str]:
    kinds = {never} if isinstance(never, str) else set(never)
    known = [*VALUES, "strided", "misaligned", "giant", *_KINDS.values()]
    known += [f"{word} {size}" for size in sizes for word in ("other", "long")]
    if unknown := sorted(map(str, kinds.difference(known))):
        raise ValueError(f"never has {unknown[0]!r}, which is none of {', '.join(map(repr, known))}")
    return kinds

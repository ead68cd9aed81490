"""Checks a GPU kernel against a float64 reference, then measures it."""

from assay import _native
from assay._arguments import fixed, in_out, out
from assay._check import assert_correct, bench, check
from assay._errors import Unsupported
from assay._ops import Op, extend, op, tensor
from assay._program import identify_program
from assay._results import Check, Result, Timing

__all__ = [
    "Check",
    "Op",
    "Result",
    "Timing",
    "Unsupported",
    "assert_correct",
    "bench",
    "check",
    "extend",
    "fixed",
    "in_out",
    "op",
    "out",
    "tensor",
]
__version__ = _native.version

identify_program()

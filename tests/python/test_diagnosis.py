"""A failure says where an output is wrong, and how."""

import numpy as np
import pytest
import torch
from devices import check_once, normal

import assay

HEADS, MATRIX, VECTOR = (2, 4, 150, 64), (200, 96), (5000,)
s = np.s_


def at(region, change):
    def spoil(y, x):
        y[region] = change(y[region], x[region])
        return y

    return spoil


def times(factor):
    return lambda y, x: y * factor


def unwritten_from(row):
    def spoil(y, x):
        out = torch.empty_like(y)
        out[:row] = y[:row]
        return out

    return spoil


def flat(spoil):
    return lambda y, x: spoil(y.flatten(), x.flatten()).view(y.shape)


def merged_rows(spoil):
    return lambda y, x: spoil(y.flatten(0, -2), x.flatten(0, -2)).view(y.shape)


FAILURES = {
    "one head": (HEADS, at(s[:, 2], times(1.2)), "out[:, 2, :, :]", "factor", 1.2),
    "late positions": (HEADS, at(s[:, :, 100:], times(0.9)), "every index from 100 on", "factor", 0.9),
    "a partial tile": (HEADS, at(s[:, :, 128:], times(0)), "from 128 on, as in a last partial tile", "zeros", None),
    "one batch's head": (HEADS, at(s[1, 3], times(-1)), "out[1, 3, :, :]", "factor", -1),
    "the first position": (HEADS, at(s[:, :, 0], lambda y, x: y * torch.inf), "only index 0", "not_finite", None),
    "one row in 16": (MATRIX, at(s[3::16], lambda y, x: y + 0.5), "out[3::16, :]", "offset", 0.5),
    "odd columns": (MATRIX, at(s[:, 1::2], lambda y, x: x), "one index in every 2", "input", None),
    "the last column": (MATRIX, at(s[:, -1], lambda y, x: y * 0 + 7), "only index 95, the last", "constant", 7),
    "a block": (MATRIX, at(s[64:128, 32:64], times(2)), "out[64:128, 32:64]", "factor", 2),
    "the first rows": (MATRIX, at(s[:32], lambda y, x: y + 0.2 * (x * 1e3).sin()), "indices 0 to 31", "noise", None),
    "unwritten rows": (MATRIX, unwritten_from(192), "out[192:, :]", "unwritten", None),
    "half of each warp": (
        MATRIX,
        at(s[:, np.arange(96) % 32 >= 16], times(1.5)),
        "16 indices in every 32, from 16",
        "factor",
        1.5,
    ),
    "three rows": (MATRIX, at(s[[5, 77, 140]], times(3)), "indices 5, 77, 140", "factor", 3),
    "shifted columns": (MATRIX, lambda y, x: y.roll(-1, 1), "", "shifted", 1),
    "shifted positions": (HEADS, lambda y, x: y.roll(1, 2), "", "shifted", -1),
    "transposed": ((3, 40, 40), lambda y, x: y.mT.contiguous(), "throughout", "transposed", None),
    "a missing mask": ((3, 40, 40), lambda y, x: y.tril(), "above the diagonal", "zeros", None),
    "a row's sum": (MATRIX, lambda y, x: y * (1.3 + 0.2 * x[:, :1].tanh()), "", "row_factor", None),
    "a vector's tail": (VECTOR, at(s[4864:], times(0)), "every index from 4864 on", "zeros", None),
    "a flat tail": (HEADS, flat(at(s[60000:], lambda y, x: y + 9)), "tensor, every index from 60000 on", "offset", 9),
    "merged rows": (HEADS, merged_rows(at(s[5::16], times(0.5))), "one index in every 16, from 5", "factor", 0.5),
    "one element": (
        MATRIX,
        at(s[17, 5], lambda y, x: y + 1),
        "out[17, 5], that is this one element",
        "irregular",
        None,
    ),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_described(name, dtype):
    shape, spoil, where, kind, value = FAILURES[name]
    result = check_once(lambda x: spoil(x.sinh(), x), torch.sinh, normal(*shape, dtype=dtype))
    diagnosis = result.diagnosis
    assert where in diagnosis.where and diagnosis.kind == kind, result
    assert value is None or diagnosis.value == pytest.approx(value, rel=0.01)
    assert diagnosis.where in str(result) and diagnosis.how in result.reason


def test_the_record_has_the_region_as_fields():
    result = check_once(lambda x: at(s[:, 1, 3::16], times(2))(x.sinh(), x), torch.sinh, normal(*HEADS))
    diagnosis = result.records[0]["checks"][0]["diagnosis"]
    assert diagnosis["shape"] == list(HEADS) and diagnosis["kind"] == "factor"
    assert diagnosis["spans"] == [
        {"axis": 1, "start": 1, "stop": 2, "period": 1, "width": 1},
        {"axis": 2, "start": 3, "stop": 148, "period": 16, "width": 1},
    ]


def test_an_update_that_was_left_out_is_named():
    def kernel(w):
        w[:100] *= 0.5

    result = check_once(kernel, lambda w: w * 0.5, assay.in_out(normal(*MATRIX)))
    assert result.diagnosis.how == "left as it was before the call" and "w[100:, :]" in result.diagnosis.where


def test_a_dump_holds_the_bounds(tmp_path):
    result = check_once(torch.sinh, torch.sinh, normal(*MATRIX, dtype=torch.bfloat16), dump=tmp_path)
    got, truth, bound = (np.load(next(tmp_path.glob(f"*/out{kind}.npy"))) for kind in ("", ".reference", ".bound"))
    share = result.checks["tolerance"].share_of_bound
    assert (abs(got - truth) / bound).max() == pytest.approx(share, rel=1e-3)

"""Arguments and results of any structure and type."""

import collections
import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from devices import DEVICE, failed_checks, fails, normal

import assay

Range = collections.namedtuple("Range", "low high")
Reversed = collections.namedtuple("Reversed", "high low")


@dataclasses.dataclass(frozen=True, slots=True)
class Extremes:
    high: torch.Tensor
    low: torch.Tensor
    note: object = None


def extremes(x):
    return {"low": x.amin(1), "high": x.amax(1)}


@pytest.mark.parametrize("form", [dict, collections.OrderedDict, Range, Reversed, Extremes])
def test_results_are_matched_by_key(form):
    x = normal(8, 32)
    assay.assert_correct(lambda x: form(high=x.amax(1), low=x.amin(1)), extremes, x)
    result = assay.check(lambda x: form(high=x.amin(1), low=x.amax(1)), extremes, x)
    assert fails("tolerance", result) and result.diagnosis.output == "low"


def test_results_without_keys_on_one_side_are_matched_by_position():
    x = normal(8, 32)
    assay.assert_correct(lambda x: [x.amin(1), None, (x.amax(1),)], extremes, x)
    assay.assert_correct(lambda x: Range(*x.max(1)), lambda x: x.max(1), x)


def test_another_key_is_named():
    result = assay.check(lambda x: {"low": x.amin(1), "top": x.amax(1)}, extremes, normal(8, 32))
    assert failed_checks(result) == ["outputs"] and "returns top, where the reference returns high" in result.reason


def test_numbers_texts_and_other_objects_may_be_among_the_results():
    def summary(x, count=0, factor=1.0, layout="rows"):
        return x * 2, len(x) + count, x.square().sum().item() * factor, layout, x.dtype, object()

    x = normal(8, 32)
    assay.assert_correct(summary, summary, x)
    for mistake, check in [
        ({"count": 1}, "tolerance"),
        ({"factor": 1.01}, "tolerance"),
        ({"layout": "tiles"}, "outputs"),
    ]:
        assert fails(check, assay.check(lambda x, mistake=mistake: summary(x, **mistake), summary, x))


def test_a_structure_reaches_both_functions_as_its_own_type():
    def width(extremes, scale):
        assert type(extremes) is Extremes and extremes.note is note
        return (extremes.high - extremes.low) * scale.low

    note = object()
    result = assay.assert_correct(
        width, width, Extremes(normal(32, grad=True), normal(32), note), Range(normal(32), None)
    )
    assert set(result.resolutions) == {"out", "d_extremes_high"}


def test_a_module_may_be_an_argument():
    layer = torch.nn.Linear(16, 8, device=DEVICE)
    result = assay.assert_correct(
        lambda layer, x: x @ layer.weight.T + layer.bias, lambda layer, x: layer(x), layer, normal(4, 16)
    )
    assert "d_layer_bias" in result.resolutions and layer.weight.grad is None


def rotated(x, angles):
    return torch.fft.ifft(torch.fft.fft(x * angles.conj()) * 2)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_complex_tensors_are_pairs_of_reals(dtype):
    x, angles = (torch.randn(4, 64, dtype=dtype, device=DEVICE, requires_grad=True) for _ in range(2))
    assay.assert_correct(rotated, rotated, x, angles)
    assay.assert_correct(lambda x, y: (x @ y.mH).conj(), lambda x, y: x.conj() @ y.T, x, angles)
    assert fails("tolerance", assay.check(lambda x, angles: rotated(x, angles.conj()), rotated, x, angles))


@pytest.mark.parametrize("library", [np, jnp], ids=["numpy", "jax"])
def test_complex_arrays_of_other_libraries(library):
    x = library.asarray(np.random.default_rng(0).standard_normal((4, 128), "f4").view("c8"))
    assay.assert_correct(library.fft.fft, np.fft.fft, x)
    assert fails("tolerance", assay.check(lambda x: library.fft.fft(x).conj(), np.fft.fft, x))


def test_16_bit_integers_are_exact():
    x = torch.randint(-(2**15), 2**15, (8, 32), dtype=torch.int16, device=DEVICE)
    assay.assert_correct(lambda x: x >> 1, lambda x: x // 2, x)
    assert fails("tolerance", assay.check(lambda x: x.div(2, rounding_mode="trunc"), lambda x: x // 2, x))


def test_a_result_that_is_not_contiguous_as_the_references_is_warns():
    x = normal(6, 10)
    assert (
        assay.assert_correct(lambda x: (2 * x).T.contiguous().T, lambda x: 2 * x, x).checks["layout"].status == "warn"
    )
    assert "layout" not in assay.assert_correct(lambda x: 2 * x, lambda x: 2 * x, x.T).checks


def test_a_failure_on_assays_own_values_names_fixed():
    table = torch.rand(16, 16, device=DEVICE).repeat(1, 3) * torch.arange(1, 4, device=DEVICE).repeat_interleave(16)

    def reads_a_third(x, table):
        return x * torch.cat([table[:, :16] * each for each in (1, 2, 3)], 1)

    assert "assay.fixed" in assay.check(reads_a_third, torch.mul, normal(16, 48), table).reason
    assay.assert_correct(reads_a_third, torch.mul, normal(16, 48), assay.fixed(table))

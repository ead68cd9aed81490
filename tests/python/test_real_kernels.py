"""Other projects' kernels pass as first typed, or with the declaration that the failure names, and small mistakes in
them fail. Each test needs their package."""

import inspect
import os
import re

import liger_calls  # noqa: F401
import pytest
import torch
from devices import failed_checks
from real_calls import CALLS
from real_kernels import KERNELS

import assay

pytestmark = pytest.mark.gpu

SEEDS = int(os.environ.get("ASSAY_TEST_SEEDS", 5))
VALUE_CHECKS = {"tolerance", "gradient", "repeats", "after_timing"}
SIZES = [0.01, 0.02, 0.03, 0.05, 0.1, 0.2]


@pytest.fixture(autouse=True)
def without_autotuning(monkeypatch):
    """Any one configuration must be right, and compiling them all takes minutes."""
    tuner = pytest.importorskip("triton.runtime.autotuner").Autotuner
    prune = tuner.prune_configs
    monkeypatch.setattr(tuner, "prune_configs", lambda self, keywords: prune(self, keywords)[:1])


def each_of(outputs):
    return list(outputs) if isinstance(outputs, tuple | list) else [outputs]


def scaled(tensor, factor):
    return (tensor.float() * factor).to(tensor.dtype)


def with_wrong_gradient(kernel, size):
    def wrong(*tensors):
        tensors = [each.clone() for each in tensors]
        if wanted := [each for each in tensors if each.requires_grad]:
            wanted[-1].register_hook(lambda gradient: scaled(gradient, 1 + size))
        return kernel(*tensors)

    return wrong


def with_wrong_input(kernel, size):
    """Every other element along the last axis, which no norm takes out again."""

    def wrong(first, *rest):
        return kernel(scaled(first, 1 + size * (torch.arange(first.shape[-1], device=first.device) % 2)), *rest)

    return wrong


def with_wrong_part(kernel, size):
    """The last quarter of the first output's last axis."""

    def wrong(*tensors):
        first, *rest = each_of(kernel(*tensors))
        length = first.shape[-1] if first.dim() else 1
        is_wrong = torch.arange(length, device=first.device) >= length * 3 // 4
        return [scaled(first, (1 - size * is_wrong).view(first.shape[-1:])), *rest]

    return wrong


MISTAKES = [with_wrong_gradient, with_wrong_input, with_wrong_part]


def call_named(name):
    pytest.importorskip(name.partition(":")[0])
    if name in CALLS:
        return CALLS[name]()
    return KERNELS[name].kernel, KERNELS[name].reference, KERNELS[name].arguments()


def checked(name, seed, plant=lambda kernel: kernel, **options):
    options = {"edges": False, **options}
    torch.manual_seed(seed)
    kernel, reference, arguments = call_named(name)
    result = assay.check(plant(kernel), reference, *arguments, seed=seed, **options)
    details = " ".join(check.detail for check in result.checks.values() if check.status == "fail")
    overwritten, consumes = re.findall(r"assay\.scratch\((\w+)\)", details), "consumes_saved=True" in details
    if not (overwritten or consumes):
        return result
    names = list(inspect.signature(reference).parameters)
    for i in map(names.index, overwritten):
        arguments[i] = assay.scratch(arguments[i])
    print(f"declares {overwritten}, {consumes=}")
    return assay.check(plant(kernel), reference, *arguments, seed=seed, consumes_saved=consumes, **options)


@pytest.mark.parametrize("name", KERNELS)
def test_it_passes_in_every_seed(name):
    for seed in range(SEEDS):
        result = checked(name, seed)
        assert result.passed, f"seed {seed}: {result}"


@pytest.mark.parametrize("name", CALLS)
def test_it_passes_as_first_typed(name):
    result = checked(name, 0)
    assert result.passed, result


def verdict_on_mistake(number):
    """Whether it is caught, and whether it passes once the failure's hint is followed."""
    name, size = list(KERNELS)[number], SIZES[number // len(MISTAKES) % len(SIZES)]

    def plant(kernel):
        return MISTAKES[number % len(MISTAKES)](kernel, size)

    result = checked(name, 0, plant)
    hint = dict(re.findall(r'say (compute|accumulate)="(\w+)"', result.reason))
    return bool(VALUE_CHECKS.intersection(failed_checks(result))), bool(hint) and checked(name, 0, plant, **hint).passed


def test_nine_mistakes_in_ten_fail_and_no_hint_excuses_one():
    verdicts = {name: verdict_on_mistake(number) for number, name in enumerate(KERNELS)}
    assert [name for name, (_, is_excused) in verdicts.items() if is_excused] == []
    missed = [name for name, (is_caught, _) in verdicts.items() if not is_caught]
    assert len(missed) <= len(verdicts) // 10, missed

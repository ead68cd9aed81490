"""Buffers that a kernel overwrites on purpose."""

import pytest
import torch
from devices import assert_once, check_once, failed_checks, fails, normal

import assay


def exp_reusing(target, gradient_factor=1.0):
    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            y = x.exp()
            context.tensors, context.slope = {"saved": x.data, "output": y.data}, y * gradient_factor
            if target == "input":
                x.data.zero_()
            return y

        @staticmethod
        def backward(context, upstream):
            gradient = context.slope * upstream
            reused = {**context.tensors, "upstream": upstream.data, "own": context.slope}.get(target)
            return gradient if reused is None else reused.copy_(gradient).clone()

    return Exp.apply


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("target", ["input", "saved", "output", "upstream", "own"])
def test_a_failure_names_the_declaration_that_makes_it_pass(target, transposed):
    x = normal(32, 16, grad=True) if not transposed else normal(16, 32).T.requires_grad_()
    before = x.detach().clone()
    undeclared = check_once(exp_reusing(target), lambda x: x.exp(), x)
    named = [each for each in ("assay.scratch(x)", "consumes_saved=True") if each in undeclared.reason]
    assert undeclared.status == "fail" and named == ["assay.scratch(x)" if target == "input" else "consumes_saved=True"]

    argument, options = (assay.scratch(x), {}) if target == "input" else (x, {"consumes_saved": True})
    assert_once(exp_reusing(target), torch.exp, argument, **options)
    assert fails("gradient", check_once(exp_reusing(target, 1.05), torch.exp, argument, **options))
    assert torch.equal(x, before)


def test_consumes_saved_doesnt_let_the_forward_pass_overwrite():
    result = check_once(exp_reusing("input"), lambda x: x.exp(), normal(64, grad=True), consumes_saved=True)
    assert failed_checks(result) == ["memory"] and "assay.scratch(x)" in result.reason


def test_either_function_may_change_scratch_with_pytorchs_operators():
    x = normal(8, 32, grad=True)
    assert "assay.scratch" in check_once(torch.relu_, torch.relu, x).reason
    assert "gradient" in assert_once(torch.relu_, torch.relu, assay.scratch(x)).checks
    assert_once(torch.relu, torch.relu_, assay.scratch(x))


def test_a_second_backward_call_that_raises_is_no_failure():
    class Once(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.slopes = [3]
            return 3 * x

        @staticmethod
        def backward(context, upstream):
            return context.slopes.pop() * upstream

    assert assert_once(Once.apply, lambda x: 3 * x, normal(64, grad=True)).checks["second_backward"].status == "warn"


def test_timing_restores_what_is_overwritten():
    seen = []

    def doubles(x):
        seen.append(float(x.detach()[0]))
        return x.mul_(2)

    assay.bench(doubles, assay.scratch(torch.ones(64).to(normal(1).device)), mode="hot")
    assert len(seen) > 10 and set(seen) == {1}


PLUGIN = """
import assay

@assay.op(x=assay.tensor("n", grad=True), dtypes=["f32"])
def double(x):
    return {"twice": 2 * x, "thrice": 3 * x}

@double.variant("declared", scratch="x")
def declared(x):
    return {"thrice": 3 * x, "twice": x.mul_(2)}

@double.variant("undeclared")
def undeclared(x):
    results = {"twice": 2 * x, "thrice": 3 * x}
    x.data.zero_()
    return results

@assay.op(x=assay.tensor("n"), state=assay.tensor("n"), spare=assay.tensor("n", scratch=True), dtypes=["f32"])
def step(x, state, spare):
    return state.add_(spare.mul_(x)) * 2

@step.variant("updates")
def updates(x, state, spare):
    state += x * spare
    spare.zero_()
    return state * 2

@step.variant("forgets")
def forgets(x, state, spare):
    return (state + x * spare) * 2
"""


def test_plugins_declare_reuse_and_have_their_state_compared(project):
    project.write("kernels.py", PLUGIN)
    project.config({"op": "double", "passes": "train"}, {"op": "step"}, plugins=["kernels.py"])
    printed = project.assay(1, "run", "config.json")
    statuses = {name: status for name, status in project.statuses().items() if name != "cpu"}
    assert statuses == {"declared": "pass", "undeclared": "fail", "updates": "pass", "forgets": "fail"}
    assert 'say scratch=["x"] on the variant' in printed and "updated_state" in printed

"""All that a call does is compared: parameters' gradients, state in arguments and modules, and its very first run."""

import collections
import copy
import dataclasses
import functools
import gc
import itertools
import types

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE, assert_once, check_once, failed_checks, fails, normal
from torch import nn

import assay


class OffGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        context.factor = factor
        return x.clone()

    @staticmethod
    def backward(context, upstream):
        return upstream * context.factor, None


class Scaling(nn.Module):
    def __init__(self, name="weight", gradient_factor=1.0):
        super().__init__()
        self.name, self.gradient_factor = name, gradient_factor
        self.register_parameter(name, nn.Parameter(torch.linspace(0.5, 2, 32, device=DEVICE)))

    def forward(self, x):
        return x * OffGradient.apply(getattr(self, self.name), self.gradient_factor)


def in_a_closure(module):
    return lambda x: module(x)


class Calling:
    def __init__(self, module):
        self.module = module

    def __call__(self, x):
        return self.module(x)


HOLDERS = {
    "module": lambda module: module,
    "closure": in_a_closure,
    "method": lambda module: module.forward,
    "partial": lambda module: functools.partial(lambda module, x: module(x), module),
    "default": lambda module: lambda x, modules=(module,): modules[0](x),
    "object": Calling,
    "wrapped": lambda module: nn.Sequential(nn.Identity(), module),
    "decorated": lambda module: torch.enable_grad()(in_a_closure(module)),
}


# Parameters


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("name", ["weight", "gamma"])
def test_a_parameters_gradient_counts_however_it_is_held(holder, name):
    reference, x = Scaling(), normal(8, 32)
    assert_once(holder(Scaling(name)), holder(reference), x)
    result = check_once(holder(Scaling(name, 1.1)), reference, x)
    assert fails("gradient", result) and result.diagnosis.output.endswith(name) and "no_grad" in result.reason
    assert reference.weight.dtype == torch.float32 and reference.weight.grad is None


def test_a_tensor_in_a_closure_that_requires_a_gradient_is_a_parameter():
    weight = normal(32, grad=True)
    assert_once(lambda x: weight * x, lambda x: x * weight, normal(8, 32))
    assert fails(
        "gradient", check_once(lambda x: x * OffGradient.apply(weight, 0), lambda x: x * weight, normal(8, 32))
    )


@pytest.mark.parametrize(
    "hold",
    [
        lambda function, weight: functools.partial(function, weight),
        lambda function, weight: lambda x, weight=weight: function(weight, x),
        lambda function, weight: functools.partial(lambda x, pair: function(pair[0], x), pair=(weight, None)),
    ],
    ids=["partial", "default", "tuple"],
)
def test_a_tensor_is_found_where_nothing_can_be_assigned(hold):
    weight, x = normal(32, grad=True), normal(8, 32)
    reference = hold(torch.mul, weight)
    assert_once(hold(torch.mul, weight), reference, x)
    assert fails("gradient", check_once(hold(lambda weight, x: OffGradient.apply(weight, 0) * x, weight), reference, x))
    assert torch.autograd.grad(reference(x).sum(), weight)[0].any()


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no TorchScript")
def test_scripted_and_checkpointed_modules_have_their_gradients_checked():
    layers, x = nn.Sequential(nn.Linear(32, 16), nn.GELU(), nn.Linear(16, 4)).to(DEVICE), normal(8, 32)

    def checkpointed(x):
        return torch.utils.checkpoint.checkpoint(layers, x, use_reentrant=False)

    assert len(assert_once(torch.jit.trace(copy.deepcopy(layers), x), checkpointed, x).resolutions) == 5


def test_a_module_that_was_made_in_inference_mode_may_update_its_buffers():
    with torch.inference_mode():
        assert_once(nn.BatchNorm1d(8, device=DEVICE), nn.BatchNorm1d(8, device=DEVICE), normal(32, 8))


def test_an_embedding_has_a_gradient_though_its_argument_cant():
    plain, ids = nn.Embedding(10, 16, device=DEVICE), torch.randint(10, (40,), device=DEVICE)
    assert_once(copy.deepcopy(plain), plain, ids)
    assert fails("gradient", check_once(lambda ids: OffGradient.apply(plain(ids), 0), plain, ids))


def test_a_parameter_that_the_kernel_cuts_off_has_a_wrong_gradient():
    norm = nn.LayerNorm(32, device=DEVICE)
    result = check_once(lambda x: F.layer_norm(x, (32,), norm.weight, norm.bias.detach()), norm, normal(16, 32))
    assert fails("gradient", result) and result.diagnosis.output == "d_bias"


class ForwardOnly(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight):
        return x * weight


@pytest.mark.parametrize("function", [lambda x, weight: x * weight.detach(), ForwardOnly.apply])
def test_a_kernel_without_a_backward_pass_is_said_to_have_none(function):
    module = Scaling()
    result = assert_once(lambda x: function(x, module.weight), module, normal(8, 32))
    assert "no backward pass" in result.inapplicable["gradient"]


def test_no_grad_and_frozen_parameters_leave_gradients_out():
    with torch.no_grad():
        assert "gradient" in assert_once(Scaling(gradient_factor=0), Scaling(), normal(8, 32)).inapplicable
    assert_once(Scaling(gradient_factor=0).requires_grad_(False), Scaling(), normal(8, 32, grad=True))


def test_a_parameter_without_a_counterpart_is_refused_by_name():
    linear, x = nn.Linear(32, 8, bias=False, device=DEVICE), normal(4, 32, grad=True)
    transposed = nn.Parameter(linear.weight.detach().T.clone())
    with pytest.raises(ValueError, match="the kernel's parameter transposed"):
        check_once(lambda x: x @ transposed, linear, x)
    frozen = transposed.detach()
    with pytest.raises(ValueError, match="the reference's parameter weight"):
        check_once(lambda x: x @ frozen, linear, x)


def test_parameters_that_could_be_either_are_not_guessed():
    def two_gains(first, second):
        gains = nn.ParameterDict({name: torch.ones(32, device=DEVICE) for name in (first, second)})
        return lambda x: (x * gains[first]).tanh() * gains[second]

    with pytest.raises(ValueError, match="parameter a "):
        check_once(two_gains("a", "b"), two_gains("d", "c"), normal(8, 32))


# State in modules


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_running_statistics_are_outputs_and_are_put_back(holder, dtype):
    def norm(momentum):
        return nn.BatchNorm1d(16, momentum=momentum, device=DEVICE, dtype=dtype)

    shared, x = norm(0.1), normal(64, 16, dtype=dtype) + 1
    assert_once(holder(shared), shared, x)
    assert_once(holder(norm(0.1)), holder(shared), x)
    result = check_once(holder(norm(0.13)), shared, x)
    assert fails("tolerance", result) and "running_mean" in result.diagnosis.output
    assert not shared.running_mean.any() and shared.num_batches_tracked == 0


def test_a_buffer_that_only_the_kernel_changes_is_wrong():
    norm = nn.BatchNorm1d(16, device=DEVICE).eval()

    def kernel(x):
        y = norm(x)
        norm.running_var.data.mul_(2)
        return y

    with torch.no_grad():
        assert "updated_running_var" in check_once(kernel, norm, normal(8, 16)).reason
    assert (norm.running_var == 1).all()


def test_state_that_the_kernel_lacks_is_refused_by_name():
    norm = nn.BatchNorm1d(16, affine=False, device=DEVICE)
    with pytest.raises(ValueError, match="running_mean"):
        check_once(lambda x: F.batch_norm(x, None, None, training=True), norm, normal(8, 16))


def test_state_that_is_out_of_reach_is_refused_and_untouched():
    class Far:
        total = torch.zeros(16, device=DEVICE)

    with pytest.raises(ValueError, match=r"shape \[16\]"):
        check_once(torch.clone, lambda x: Far.total.add_(x).clone(), normal(16))
    assert not Far.total.any()


class Streaming(nn.Module):
    def __init__(self, start, decay=0.5):
        super().__init__()
        self.state, self.decay, self.position = start, decay, 0

    def forward(self, x):
        self.position += 1
        y = x * self.position + (0 if self.state is None else self.state)
        self.state = y * self.decay
        return y


@pytest.mark.parametrize("start", [None, torch.ones(4, 8, device=DEVICE)], ids=["none", "ones"])
def test_state_in_plain_attributes_starts_afresh_in_each_call(start):
    kernel, x = Streaming(start), normal(4, 8)
    assert_once(kernel, Streaming(start), x)
    assert "updated_state" in check_once(Streaming(start, 0.6), Streaming(start), x).reason
    assert kernel.state is start and kernel.position == 0


# State in arguments


@dataclasses.dataclass
class Record:
    cache: torch.Tensor


class Plain:
    def __init__(self, cache):
        self.cache, self.name = cache, "plain"


class Registered:
    __slots__ = ("cache",)

    def __init__(self, cache):
        self.cache = cache


torch.utils._pytree.register_pytree_node(
    Registered, lambda each: ([each.cache], None), lambda parts, _: Registered(*parts)
)
Named = collections.namedtuple("Named", "cache")

CONTAINERS = [
    lambda cache: cache,
    Record,
    Plain,
    Registered,
    Named,
    lambda cache: types.SimpleNamespace(cache=cache),
    lambda cache: collections.OrderedDict(cache=cache, other=None),
]


def cache_in(holder):
    return holder if isinstance(holder, torch.Tensor) else holder["cache"] if isinstance(holder, dict) else holder.cache


def appends(x, holder, row=2):
    cache_in(holder)[row] = x.sum(0)
    return x * 2


@pytest.mark.parametrize("container", CONTAINERS)
def test_an_argument_that_the_reference_updates_is_an_output(container):
    x, cache = normal(8, 32), normal(4, 32)
    before, holder = cache.clone(), container(cache)
    assert_once(appends, appends, x, holder)
    untouched = check_once(lambda x, holder: x * 2, appends, x, holder)
    assert fails("tolerance", untouched) and "assay.scratch" in untouched.reason
    assert fails("tolerance", check_once(lambda x, holder: appends(x, holder, 3), appends, x, holder))
    assert fails("memory", check_once(appends, lambda x, holder: x * 2, x, holder))
    assert torch.equal(cache, before) and cache_in(holder) is cache


def test_an_object_that_grows_is_compared_and_stays_as_it_was():
    class Cache:
        def __init__(self):
            self.keys, self.length = [], 0

    def step(x, cache, factor=2, length=1):
        cache.keys.append(x * factor)
        cache.length += length
        return x + cache.length

    x, cache = normal(8, 32), Cache()
    assert_once(step, step, x, cache)
    assert "cache_keys_0" in check_once(lambda x, cache: step(x, cache, 3), step, x, cache).reason
    assert "the reference sets cache.keys.0" in check_once(lambda x, cache: x + 1, step, x, cache).reason
    assert (cache.keys, cache.length) == ([], 0)


def test_an_update_in_place_has_a_gradient():
    def rotate(x, factor=1.0):
        x.copy_(OffGradient.apply(x.flip(0).sin(), factor))

    x = normal(8, 32, grad=True) * 2
    assert_once(rotate, rotate, x)
    assert fails("gradient", check_once(lambda x: rotate(x, 1.1), rotate, x))


@pytest.mark.parametrize("mark", [assay.in_out, lambda state: state], ids=["marked", "unmarked"])
def test_a_step_may_update_its_state_and_return_an_output(mark):
    def step(state, x):
        return state.mul_(0.5).add_(x) * 1

    state, x = normal(4, 8), normal(4, 8)
    assert_once(step, step, mark(state), x)
    assert fails("tolerance", check_once(lambda state, x: state * 0.5 + x, step, mark(state), x))


def test_numpy_arguments_are_state_too():
    def step(state, x):
        state += x
        return state.sum(-1)

    state, x = np.random.default_rng(0).standard_normal((2, 4, 8), "f4")
    assert_once(step, step, state, x)
    assert fails("tolerance", check_once(lambda state, x: (state + x).sum(-1), step, state, x))


def test_an_edge_sweep_compares_state():
    def drops_the_tail(x, cache):
        whole = x.shape[-1] // 8 * 8
        cache[..., :whole] += x[..., :whole]

    def adds(x, cache):
        cache += x

    assay.assert_correct(adds, adds, normal(4, 32), normal(4, 32), edges="x_1=1:")
    result = assay.check(drops_the_tail, adds, normal(4, 32), normal(4, 32), edges=4)
    assert result.records[0]["status"] == "pass" and fails("tolerance", result)


# The very first call


def wrong_at(number, right, wrong):
    calls = itertools.count()
    return lambda *arguments: (wrong if next(calls) == number else right)(*arguments)


def test_the_very_first_call_is_checked():
    def adds(total, x):
        total += x

    def adds_twice(total, x):
        total += 2 * x

    x = normal(8, 32)
    for total in (normal(8, 32), assay.in_out(normal(8, 32)), assay.in_out(normal(32, 8).T)):
        assert failed_checks(check_once(wrong_at(0, adds, adds_twice), adds, total, x)) == ["first_call"]
    assert failed_checks(check_once(wrong_at(0, torch.sin, torch.cos), torch.sin, x)) == ["first_call"]


@pytest.mark.parametrize("rows", [8, 4100], ids=["small", "costly"])
def test_the_very_first_backward_call_is_checked(rows):
    calls = itertools.count()

    def kernel(x):
        y = x * 3
        if y.requires_grad:
            y.register_hook(lambda upstream: upstream if next(calls) else upstream * 2)
        return y.clone()

    result = check_once(kernel, lambda x: x * 3, normal(rows, 1024, grad=True))
    assert failed_checks(result)[0] == ("gradient" if rows == 8 else "first_call")


def test_a_check_leaves_no_tensor_for_the_collector():
    """Freeing one during a later timing would wait for the GPU."""
    x = normal(16, 8, grad=True)
    assay.assert_correct(torch.tanh, torch.tanh, x)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        assay.assert_correct(torch.tanh, torch.tanh, x)
        gc.collect()
        assert not any(type(each) is torch.Tensor for each in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()

"""Which recorded calls may be replayed without the operator's code."""

import torch

from assay.torch._launching import Steps
from assay.torch._replaying import plan_of

DEVICE_INDEX, STREAM = 0, 1234


def plan_for(arguments, output, read):
    launch = print, (DEVICE_INDEX, STREAM, read, output)
    return plan_of(arguments, Steps([(output, ((4,), (1,), output.dtype))], [launch]), output)


def test_a_call_that_only_allocates_and_launches_has_a_plan():
    x = torch.ones(4)
    plan = plan_for((x,), torch.empty(4), read=x)
    assert plan.launches == ((print, (3, 0, 1, 2)),) and plan.result == 2


def test_a_call_in_which_pytorch_does_some_work_has_none():
    x = torch.ones(4)
    assert plan_for((x,), torch.empty(4).zero_(), read=x) is None
    assert plan_for((x,), torch.empty(4), read=x.clone()) is None


def test_a_tensor_that_is_given_twice_leaves_its_place_open():
    x = torch.ones(4)
    assert plan_for((x, x), torch.empty(4), read=x) is None

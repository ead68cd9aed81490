import functools

import torch

import assay

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# Without the edge sweep, for tests of what happens in one call.
check_once = functools.partial(assay.check, edges=False)
assert_once = functools.partial(assay.assert_correct, edges=False)


def normal(*shape, dtype=torch.float32, grad=False):
    return torch.randn(*shape, device=DEVICE).to(dtype).requires_grad_(grad)


def fails(check, result):
    """Whether that check caught it. A kernel that merely crashes is not caught."""
    return check in failed_checks(result)


def failed_checks(result):
    return [name for name, check in result.checks.items() if check.status == "fail"]

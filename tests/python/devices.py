import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def normal(*shape, dtype=torch.float32, grad=False):
    return torch.randn(*shape, device=DEVICE).to(dtype).requires_grad_(grad)


def failed_checks(result):
    return [name for name, check in result.checks.items() if check.status == "fail"]

"""A call's operations and least bytes, from its reference alone."""

import pytest
import torch
import torch.nn.functional as F
from devices import DEVICE
from torch import nn

import assay


def floats(*shape, **options):
    return torch.randn(shape, device=DEVICE, **options)


def rows(count, among):
    return torch.randperm(among, device=DEVICE)[:count]


def update(cache, places, new):
    cache[places] = new


CALLS = {
    "product": (lambda: (torch.mm, floats(8, 16), floats(16, 4)), 2 * 8 * 16 * 4, 4 * (128 + 64 + 32)),
    "batched": (
        lambda: (lambda a, b: torch.einsum("bik,bjk->bij", a, b), floats(3, 8, 16), floats(3, 4, 16)),
        6 * 512,
        12 * 224,
    ),
    "grouped convolution": (
        lambda: (lambda x, w: F.conv2d(x, w, groups=2), floats(1, 4, 6, 6), floats(8, 2, 3, 3)),
        2 * 128 * 18,
        4 * (144 + 144 + 128),
    ),
    "transposed": (lambda: (F.conv_transpose1d, floats(1, 4, 6), floats(4, 2, 3)), 2 * 24 * 6, 4 * (24 + 24 + 16)),
    "causal": (
        lambda: (
            lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
            *floats(3, 1, 1, 16, 8).clone(),
        ),
        2 * 2 * (16 * 17 // 2) * 8,
        4 * 4 * 128,
    ),
    "weights": (
        lambda: (nn.Linear(16, 4, device=DEVICE, dtype=torch.bfloat16), floats(8, 16).bfloat16()),
        1024,
        2 * 228,
    ),
    "lookup": (lambda: (lambda table, ids: table.float()[ids], floats(1000, 8), rows(5, 1000)), 0, 4 * 80 + 8 * 5),
    "slice": (lambda: (lambda x, unused: x[:2] * x[:2], floats(100, 8), floats(50)), 0, 4 * 32),
    "broadcast": (lambda: (torch.add, floats(10, 8), floats(8).expand(10, 8)), 0, 4 * 168),
    "cache": (lambda: (update, floats(1000, 8), rows(5, 1000), floats(5, 8)), 0, 4 * 80 + 8 * 5),
}


def timing_of(function, *args):
    result = assay.assert_correct(function, function, *args, timed=True, edges=False)
    return result.records[-1]["timing"]


@pytest.mark.parametrize("name", CALLS)
def test_the_work_is_what_the_reference_cant_avoid(name):
    make, operations, size = CALLS[name]
    with torch.no_grad():
        timing = timing_of(*make())
    assert (timing.get("operations", 0), timing["bytes"]) == pytest.approx((operations, size))
    assert timing["share_of_ceiling"] > 0


@pytest.mark.parametrize("count", [1, 2])
def test_a_backward_pass_adds_a_product_for_each_gradient(count):
    timing = timing_of(torch.mm, floats(8, 16, requires_grad=True), floats(16, 4, requires_grad=count == 2))
    assert timing["operations"] == (1 + count) * 1024


def test_a_plugin_needs_no_flops(project):
    project.write(
        "kernels.py",
        """
        import assay

        @assay.op(a=assay.tensor(8, 16), b=assay.tensor(16, 4), dtypes=["f32"])
        def product(a, b):
            return a @ b

        product.variant("eager")(lambda a, b: a @ b)
    """,
    )
    project.config({"op": "product", "variants": "eager", "timing": {"enabled": True}}, plugins=["kernels.py"])
    project.assay(0, "run", "config.json", "--device", "cpu")
    assert project.report()["cases"][0]["timing"]["operations"] == 1024

"""Other libraries as variants of the built-in ops, and the leeway that their top-k needs."""

from pathlib import Path

import pytest

PEERS = str(Path(__file__).parents[2] / "configs" / "perf" / "peers.py")

SELECTIONS = """
    import numpy as np
    import assay

    def variant(name, choose):
        def select(x, k):
            indices = np.ascontiguousarray(choose(x, k))
            return np.take_along_axis(x, indices, -1), indices

        assay.extend("topk", name, framework="numpy")(select)

    def first(x, k):
        return np.argsort(-x, -1, kind="stable")[:, :k]

    def last(x, k):
        return x.shape[1] - 1 - first(x[:, ::-1], k)

    def repeating(x, k):
        indices = first(x, k)
        tied = np.take_along_axis(x, indices[:, -2:], -1)
        indices[:, -1] = np.where(tied[:, 0] == tied[:, 1], indices[:, -2], indices[:, -1])
        return indices

    variant("first", first)
    variant("last", last)
    variant("reversed", lambda x, k: first(x, k)[:, ::-1])
    variant("last_reversed", lambda x, k: last(x, k)[:, ::-1])
    variant("repeating", repeating)
    variant("second_best", lambda x, k: first(x, 2 * k)[:, k:])

    @assay.extend("topk", "mispaired", framework="numpy")
    def mispaired(x, k):
        return np.take_along_axis(x, first(x, k), -1), first(x, k)[:, ::-1].copy()

    @assay.extend("topk", "misplaced", framework="numpy")
    def misplaced(x, k):
        indices = first(x, k).copy()
        values = np.take_along_axis(x, indices, -1)
        indices[:, -1] = x.argmin(-1)
        return values, indices
"""
VARIANTS = ["first", "last", "reversed", "last_reversed", "repeating", "second_best", "mispaired", "misplaced"]


@pytest.mark.parametrize(
    ("is_sorted", "is_stable", "right"),
    [
        (True, True, {"first"}),
        (False, True, {"first", "reversed"}),
        (True, False, {"first", "last"}),
        (False, False, {"first", "last", "reversed", "last_reversed"}),
    ],
)
def test_top_k_gets_just_the_leeway_that_it_is_given(project, is_sorted, is_stable, right):
    project.write("kernels.py", SELECTIONS)
    params = {"shape": "7x60", "k": 25, "data": "ties", "sorted": is_sorted, "stable": is_stable}
    project.config({"op": "topk", "params": params, "variants": VARIANTS})
    project.assay(1, "run", "config.json", "--plugin", "kernels.py")
    assert project.statuses() == {name: "pass" if name in right else "fail" for name in VARIANTS}


@pytest.mark.parametrize(
    "experiment",
    [
        {"op": "topk", "dtype": "bf16", "params": {"shape": "5x3000", "k": 100, "stable": False}},
        {"op": "sort", "dtype": "bf16", "params": {"shape": "5x300"}},
        {"op": "reduce_sum", "params": {"axis": 1}},
        {"op": "reduce_max", "params": {"axis": 1}},
        {"op": "softmax_cross_entropy", "dtype": "bf16", "passes": ["train"]},
    ],
    ids=lambda experiment: experiment["op"],
)
def test_pytorch_passes_as_a_peer(project, experiment):
    project.config({**experiment, "variants": ["torch"]})
    project.assay(0, "run", "config.json", "--plugin", PEERS)
    assert project.statuses() == {"torch": "pass"}


def test_a_peer_that_cant_run_is_skipped_with_its_reason(project):
    project.write("liger_kernel.py", "raise ImportError(name='liger_kernel')")
    project.write("peers.py", Path(PEERS).read_text())
    project.config({"op": "softmax", "passes": ["forward"], "variants": ["torch", "liger"]})
    printed = project.assay(3, "run", "config.json", "--plugin", "peers.py")
    assert project.statuses() == {"torch": "pass", "liger": "skipped"}
    assert "No case of the variant liger of softmax ran: liger_kernel can't be imported" in printed

"""Inputs that their user makes from sizes, for one call and for a plugin."""

import pytest
import torch
from devices import normal

import assay


def make(rows, heads):
    return normal(rows, heads, 8, grad=True), normal(heads * 8), heads


def reference(x, w, heads):
    return x * w.view(heads, 8)


def test_a_number_is_a_free_size_and_a_list_gives_the_only_values():
    shapes = set()

    def kernel(x, w, heads):
        shapes.add(x.shape[:2])
        return reference(x, w, heads)

    state = torch.get_rng_state()
    assay.assert_correct(kernel, reference, assay.inputs(make, rows=64, heads=[8, 12]))
    assert {heads for _, heads in shapes} == {8, 12} and {1, 64, 157} < {rows for rows, _ in shapes}
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("refuses", [lambda x: x.shape[1] == 12, lambda x: len(x) % 2], ids=["listed", "free"])
def test_an_exception_on_declared_sizes_is_a_failure(refuses):
    def kernel(x, w, heads):
        assert not refuses(x)
        return reference(x, w, heads)

    result = assay.check(kernel, reference, assay.inputs(make, rows=64, heads=[8, 12]))
    assert result.status == "fail" and "AssertionError" in result.reason
    assert "assay.check(kernel, reference, inputs, edges=" in str(result)


def test_the_function_may_refuse_sizes_and_give_keywords():
    def even(rows):
        if rows % 2:
            raise ValueError("rows come in pairs")
        return {"x": normal(rows, 6)}

    def pairs(x, scale):
        return scale * (x[::2] + x[1::2])

    result = assay.assert_correct(pairs, pairs, assay.inputs(even, rows=10), scale=3)
    assert "rows come in pairs" in result.left_out["rows=157"]
    assert assay.bench(pairs, assay.inputs(even, rows=10), scale=3).median_us > 0


@pytest.mark.parametrize("sizes", [{"rows": 2.5}, {"rows": []}, {"rows": [4, "8"]}, {"rows": -1}])
def test_a_bad_size_is_named(sizes):
    with pytest.raises(TypeError, match="the size rows"):
        assay.inputs(make, **sizes)


def sizes_in(project, *names):
    return {tuple(case["params"][name] for name in names) for case in project.report()["cases"]}


def test_a_plugin_has_derived_and_listed_sizes(project):
    project.write(
        "kernels.py",
        """
        import assay, numpy as np

        sizes = {"heads": [8, 12], "width": 16}

        @assay.op(x=assay.tensor("rows", "heads", "2 * width"), sizes=sizes, framework="numpy", dtypes="f32")
        def gated(x, width):
            return x[..., :width] * x[..., width:]

        gated.variant("halves", batch_invariant=True)(lambda x: np.multiply(*np.split(x, 2, 2)))
        gated.variant("by_batch", batch_invariant=True)(
            lambda x: np.nextafter(np.multiply(*np.split(x, 2, 2)), np.float32(len(x) - 10) * np.inf)
        )
        """,
    )
    project.config({"op": "gated", "params": "edges", "edge_cases": 6, "variants": "halves"})
    project.assay(0, "run", "config.json", "--plugin", "kernels.py")
    sizes = sizes_in(project, "heads", "width")
    assert {heads for heads, _ in sizes} == {8, 12} and len({width for _, width in sizes}) > 4
    project.config({"op": "gated", "params": {"heads": 12}})
    project.assay(1, "run", "config.json", "--plugin", "kernels.py")
    assert project.statuses() == {"halves": "pass", "by_batch": "fail"}
    project.config({"op": "gated", "params": {"heads": 9}})
    assert "must be one of 8, 12" in project.assay(2, "run", "config.json", "--plugin", "kernels.py")


def test_a_plugin_takes_made_inputs(project):
    project.write(
        "kernels.py",
        """
        import assay, torch

        def make(rows, parts):
            ends = torch.linspace(0, rows, parts + 1).long()
            return torch.randn(rows, 4, requires_grad=True), ends, int(rows)

        @assay.op(inputs=assay.inputs(make, rows=40, parts=[2, 5]), dtypes=["f32", "bf16"])
        def totals(x, ends, total):
            sums = torch.cat([x[:1] * 0, x.cumsum(0)])[ends]
            return (sums[1:] - sums[:-1]) / total

        @totals.variant("right", compute="f32")
        def right(x, ends, total):
            return totals(x.double(), ends, total).to(x.dtype)

        @totals.variant("two_parts", compute="f32")
        def two_parts(x, ends, total):
            return right(x, ends.clamp(max=ends[2]), total)
        """,
    )
    project.config({"op": "totals", "dtype": ["f32", "bf16"], "params": {"parts": [2, 5], "rows": [7, 33]}})
    project.assay(1, "run", "config.json", "--plugin", "kernels.py")
    cases = project.report()["cases"]
    assert {(each["variant"], each["params"]["parts"]) for each in cases if each["status"] != "pass"} == {
        ("two_parts", 5)
    }
    project.config({"op": "totals", "params": "edges", "edge_cases": 4, "variants": "right", "passes": "train"})
    project.assay(0, "run", "config.json", "--plugin", "kernels.py")
    assert len(sizes_in(project, "rows")) > 4


def test_an_axis_is_only_arithmetic():
    with pytest.raises(ValueError, match="an axis is made of sizes"):
        assay.op(x=assay.tensor("__import__('os')"))(lambda x: x)

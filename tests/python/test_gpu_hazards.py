"""Mistakes that only a GPU shows: its limits, its errors, and kernels that overlap."""

import pytest
import torch
from devices import fails, normal

import assay

triton = pytest.importorskip("triton")
tl = triton.language
pytestmark = pytest.mark.gpu


@triton.jit
def scale_row(x, w, y, width, BLOCK: tl.constexpr, AXIS: tl.constexpr, WIDE: tl.constexpr):
    row, columns = tl.program_id(AXIS), tl.arange(0, BLOCK)
    if WIDE:
        row = row.to(tl.int64)
    inside = (columns < width) & (row * width >= 0)
    places = row * width + columns
    tl.store(y + places, tl.load(x + places, inside) * tl.load(w + columns, inside), inside)


def scaled_rows(axis=0, is_wide=True):
    def kernel(x, w):
        assert x.shape[1] <= 4096
        x, w = x.contiguous(), w.contiguous()
        y = torch.empty_like(x)
        scale_row[(1,) * axis + (len(x),)](x, w, y, len(w), triton.next_power_of_2(len(w)), axis, is_wide)
        return y

    return kernel


def rows_and_weights():
    return normal(64, 1024, dtype=torch.bfloat16), normal(1024, dtype=torch.bfloat16)


def test_a_launch_that_fails_for_many_rows_is_a_failure_and_no_refusal():
    result = assay.check(scaled_rows(axis=1), lambda x, w: x * w, *rows_and_weights())
    assert fails("launch", result) and 'never="long x_0"' in result.reason
    assay.assert_correct(scaled_rows(axis=1), lambda x, w: x * w, *rows_and_weights(), never="long x_0")


def test_a_table_for_each_row_on_the_host_is_no_reason_to_leave_many_rows_out():
    def kernel(x, w):
        torch.cat([torch.arange(1) for _ in range(len(x))])
        return scaled_rows(axis=1)(x, w)

    assert fails("launch", assay.check(kernel, lambda x, w: x * w, *rows_and_weights(), edges="x_0=70001:x_1=7"))


@pytest.mark.parametrize("is_wide", [True, False])
def test_the_thorough_sweep_passes_offsets_of_32_bits(is_wide):
    result = assay.check(scaled_rows(is_wide=is_wide), lambda x, w: x * w, *rows_and_weights(), edges=1)
    assert "x_0=2129920" in result.edge_records[-1]["id"], result
    assert result.edge_records[-1]["status"] == ("pass" if is_wide else "fail")


def test_a_plugins_sweep_passes_offsets_of_32_bits(project):
    project.write(
        "kernels.py",
        """
        import assay, torch

        @assay.op(x=assay.tensor("rows", "cols", grad=True), w=assay.tensor("cols", grad=True), dtypes=["bf16"])
        def scaled(x, w):
            return x * w

        @scaled.variant("stops_early")
        def stops_early(x, w):
            y = x * w
            y.view(-1)[2**31 :] = 0
            return y
        """,
    )
    project.config({"op": "scaled", "params": "edges", "edge_cases": 1})
    project.assay(1, "run", "config.json", "--plugin", "kernels.py", "--filter", "rows=[0-9]{7}")
    (failure,) = [case["params"] for case in project.report()["cases"] if case["status"] == "fail"]
    assert failure["rows"] * failure["cols"] > 2**31


def test_a_device_error_names_its_case(project):
    project.write(
        "crash.py",
        """
        import assay, torch

        class Kernel(torch.nn.Linear):
            def forward(self, x):
                if len(x) == 1:
                    x[torch.tensor([10**6], device="cuda")]
                return super().forward(x)

        kernel, reference = Kernel(8, 8).cuda(), torch.nn.Linear(8, 8).cuda()
        reference.load_state_dict(kernel.state_dict())
        result = assay.check(kernel, reference, torch.randn(32, 8, device="cuda"))
        print("VERDICT", result.status, result)
        """,
    )
    printed = project.python("crash.py").stdout
    assert "VERDICT fail" in printed and "In the edge case input_0=1. " in printed and "use its GPU" in printed, printed


@triton.jit
def doubles_early(x, y, count, WAITS: tl.constexpr):
    places = tl.program_id(0) * 256 + tl.arange(0, 256)
    if WAITS:
        tl.extra.cuda.gdc_wait()
    tl.store(y + places, 2 * tl.load(x + places, places < count), places < count)


@pytest.mark.parametrize("waits", [True, False])
def test_a_dependent_launch_must_wait_before_it_reads(waits):
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("it needs Hopper")

    def kernel(x):
        y = torch.empty_like(x)
        doubles_early[(triton.cdiv(len(x), 256),)](x, y, len(x), waits, launch_pdl=True)
        return y

    result = assay.check(kernel, lambda x: 2 * x, normal(5000), edges=False)
    assert result.passed == waits and fails("dependent_launch", result) != waits, result

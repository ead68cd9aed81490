import triton
import triton.language as tl


@triton.autotune(
    [triton.Config({"BLOCK": 4096}), triton.Config({"BLOCK": 2048})],
    key=["count"],
    do_bench=lambda launch, **options: [1.0, 1.0, 1.0],
)
@triton.jit
def doubles_by_steps(x, y, count, BLOCK: tl.constexpr):
    """The first configuration wins. The second covers only half of each step."""
    places = tl.program_id(0) * 4096 + tl.arange(0, BLOCK)
    tl.store(y + places, 2 * tl.load(x + places, places < count), places < count)


def copies_unrolled(x, y, STEPS: tl.constexpr, BLOCK: tl.constexpr):
    for step in tl.static_range(STEPS):
        places = step * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + places, tl.load(x + places))

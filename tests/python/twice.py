"""A NumPy op for tests of the program, whose workers start far sooner without PyTorch."""

import textwrap

BRIEFLY = {"mode": "hot", "min_samples": 3, "max_samples": 3}


def plugin(body, top="", options=""):
    """With a variant `mine` of that body."""
    return (
        f"import os, time\nimport assay\n{textwrap.dedent(top)}\n"
        '@assay.op(x=assay.tensor("n"), dtypes=["f32"], framework="numpy")\n'
        "def twice(x):\n    return x * 2\n"
        f'@twice.variant("mine", {options})\n'
        f"def mine(x, **tuned):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
    )

import numpy as np
import pytest


@pytest.mark.parametrize("n", [8, 33])
def test_exp(assay_check, n):
    assay_check(np.exp, np.exp, np.random.randn(n).astype("f4"))

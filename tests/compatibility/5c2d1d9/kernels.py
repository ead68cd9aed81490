import time

import assay


@assay.op(x=assay.tensor("n"), dtypes=["f32"], framework="numpy")
def twice(x, factor=2.0):
    return x * factor


@twice.variant("paced", tune={"MS": [4, 1]})
def paced(x, factor, MS):
    time.sleep(MS / 1000)
    return x * factor


@twice.variant("wrong")
def wrong(x, factor):
    return x * factor + 1

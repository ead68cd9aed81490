"""The command line's options, and the marker that overrides one of them."""

import argparse
import math
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import pytest

_DEFAULT_REPORT = "assay-report.json"


def _share(value: object) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(str(value))) < 1:
            return share
    raise argparse.ArgumentTypeError(f"must be a share from 0 to 1, such as 0.05 for 5%, not {value!r}")


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number of seconds above 0")
    return float(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("assay").addoption
    add("--assay-report", metavar="FILE", help=f"where to write the report; {_DEFAULT_REPORT} by default")
    add("--assay-no-timing", action="store_true", help="only check")
    add(
        "--assay-timeout",
        metavar="SECONDS",
        type=_seconds,
        default=60.0,
        help="for one call of a kernel; 60 by default",
    )
    add("--assay-in-process", action="store_true", help="run checks in pytest's own process, which a crash then ends")
    add(
        "--assay-gate",
        metavar="REVISION",
        help="fail checks that are slower or less accurate than in this git revision",
    )
    add("--assay-threshold", metavar="SHARE", type=_share, help="the slowdown that is a regression; 0.05 by default")
    add("--assay-shared", metavar="PATH", action="append", default=[], help="a file or folder that both sides may load")
    add("--assay-no-counters", action="store_true", help="explain slower checks without Nsight Compute")


def threshold_of(item: pytest.Item) -> float | None:
    if not (marker := item.get_closest_marker("assay_threshold")):
        return cast(float | None, item.config.option.assay_threshold)
    try:
        return _share(marker.args[0] if len(marker.args) == 1 else marker.args)
    except argparse.ArgumentTypeError as error:
        pytest.fail(f"assay_threshold {error}", pytrace=False)


def report_file(config: pytest.Config, options: Any) -> Path:
    return config.invocation_params.dir / str(options.assay_report or _DEFAULT_REPORT)

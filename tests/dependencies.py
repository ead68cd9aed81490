#!/usr/bin/env python3
"""Holds every #include to the rules in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_PATHS = [ROOT, ROOT / "kernels/include", ROOT / "harness/core/include"]
KERNEL_API, PLUGIN_API = "kernels/include/", "harness/core/include/"
KERNEL_BASE = [KERNEL_API, "kernels/common/", "kernels/runtime/"]
RUNTIME_API = [f"{KERNEL_API}assay/kernels/{name}.hpp" for name in ("context", "devices", "memory", "status", "types")]

MODES = "harness/measure/mode.hpp"
STATISTICS = "harness/measure/statistics.hpp"
FOOTPRINT = "harness/launch/footprint.hpp"
SCORE = ("harness/judge/score.hpp", "harness/judge/outcome.hpp")
EDGE_CASES = ["harness/sweep/edges.hpp", "harness/sweep/targeted_edges.hpp"]
PROBLEMS = ["harness/judge/problem.hpp", "harness/judge/problem_files.hpp"]


def harness(*folders):
    return [f"harness/{folder}/" for folder in ("core", "support", *folders)]


# A folder may include itself and these. The longest matching folder decides.
ALLOWED = {
    "reference/": [],
    KERNEL_API: [],
    **{f"kernels/{name}/": KERNEL_BASE for name in ("common", "runtime", "rna", "binary", "minhash", "tensor")},
    **{f"kernels/{name}/": [*KERNEL_BASE, "kernels/tensor/"] for name in ("select", "lm")},
    "kernels/joint/": [*KERNEL_BASE, "kernels/rna/"],
    "kernels/c/": [*KERNEL_BASE, "kernels/minhash/sizes.hpp"],
    PLUGIN_API: [],
    "harness/core/": [],
    "harness/support/": [PLUGIN_API, "harness/core/philox.hpp"],
    "harness/ops/": [PLUGIN_API, "harness/core/philox.hpp", "harness/device/cublas.hpp", "kernels/", "reference/"],
    "harness/data/": harness(),
    "harness/catalog/": [*harness("data"), "harness/device/executor.hpp"],
    "harness/config/": [*harness("data", "catalog"), MODES, *EDGE_CASES, *PROBLEMS],
    "harness/report/": [*harness(), MODES, STATISTICS, "harness/judge/judgement.hpp", "harness/data/tensor_source.hpp"],
    "harness/device/": [
        *harness("data", "report"),
        *RUNTIME_API,
        "kernels/common/hopper.cuh",
        "kernels/runtime/blas_status.hpp",
        "kernels/runtime/lock_file.hpp",
        "kernels/runtime/vendor.hpp",
    ],
    "harness/bounds/": harness("data", "catalog", "config", "device", "report"),
    "harness/launch/": harness("data", "catalog", "config", "device"),
    "harness/checks/": [*harness("data", "catalog", "config", "device", "report", "bounds", "launch"), *EDGE_CASES],
    "harness/measure/": harness("config", "device", "report"),
    "harness/engine/": harness(
        "data", "catalog", "config", "device", "launch", "bounds", "checks", "measure", "report", "sweep"
    ),
    "harness/sweep/": harness("data", "catalog", "config", "device", "launch", "engine"),
    "harness/judge/": [*harness("config", "device", "report", "engine"), "harness/compare/ratio.hpp"],
    "harness/compare/": [*harness("report"), STATISTICS, *SCORE],
    "harness/history/": harness("report", "compare"),
    "harness/export/": [*harness("report", "compare", "history"), STATISTICS, *SCORE, "harness/terminal/print.hpp"],
    "harness/terminal/": [*harness("report", "compare"), *SCORE],
    "harness/driver/": [
        *harness("catalog", "config", "device", "measure", "engine", "report", "judge", "export", "terminal"),
        "harness/sandbox/",
        FOOTPRINT,
    ],
    "harness/sandbox/": [*harness(), "kernels/runtime/lock_file.hpp"],
    "harness/gate/": harness("catalog", "report", "export", "driver"),
    "harness/tools/": harness("config", "report", "driver", "terminal"),
    "harness/tune/": [*harness("config", "measure", "engine", "report", "compare", "driver", "terminal"), FOOTPRINT],
    "harness/cli/": harness(
        "catalog",
        "config",
        "device",
        "report",
        "compare",
        "judge",
        "export",
        "terminal",
        "driver",
        "gate",
        "tools",
        "tune",
    ),
    "python/native/": [f"{KERNEL_API}assay/kernels.h"],
    "python/native/harness/": ["harness/"],
}

# Libraries that a kind of file must not reach, even through other headers.
UNREACHABLE = {
    r"\.cuh?$": r"Eigen/|nlohmann/json\.hpp",
    r"^harness/(bounds|checks|launch|measure|device|terminal)/": r"nlohmann/json\.hpp",
    r"^kernels/": r"Eigen/|nlohmann/|fmt/",
    r"^reference/": r"cu[a-z]*[_/]|nlohmann/",
    r"/include/(?!assay/eigen)": r"cu[a-z]*[_/]|Eigen/|nlohmann/|fmt/",
}


def includes(file):
    """The project's headers by their path from the root, and the others as they are written."""
    names = re.findall(r'^#include [<"](.+?)[>"]', (ROOT / file).read_text(), re.MULTILINE)
    found = {name: [path / name for path in INCLUDE_PATHS if (path / name).is_file()] for name in names}
    ours = [str(paths[0].relative_to(ROOT)) for paths in found.values() if paths]
    return ours, [name for name, paths in found.items() if not paths]


def libraries_reached(file, seen):
    ours, others = includes(file)
    for header in ours:
        if header not in seen:
            seen.add(header)
            others += libraries_reached(header, seen)
    return others


def breaches(file):
    folder = max((folder for folder in ALLOWED if file.startswith(folder)), key=len, default=None)
    if folder is None:
        yield f"{file} is in a folder without a rule"
        return
    for header in includes(file)[0]:
        if not header.startswith((folder, *ALLOWED[folder])):
            yield f"{file} may not include {header}"
    reached = libraries_reached(file, set())
    for kind, forbidden in UNREACHABLE.items():
        if re.search(kind, file):
            yield from (f"{file} may not reach <{name}>" for name in reached if re.match(forbidden, name))


def main():
    sources = [
        str(path.relative_to(ROOT))
        for top in ("kernels", "reference", "harness", "python")
        for path in sorted((ROOT / top).rglob("*"))
        if path.suffix in (".cpp", ".h", ".hpp", ".cu", ".cuh")
    ]
    found = [breach for file in sources for breach in breaches(file)]
    print(*found, f"{len(found)} breaches in {len(sources)} files", sep="\n")
    return bool(found) or not sources


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env bash
# usage: lint.sh BUILD [--fix]. Checks formatting, generated docs, scripts and host code. --fix rewrites what it can first.
set -euo pipefail
build=$(realpath "$1")
shift
fix=${1:-}
cd "$(dirname "${BASH_SOURCE[0]}")/.."

files() {
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    [[ ! -e $file ]] || echo "$file"
  done
}

mapfile -t sources < <(files '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh')
mapfile -t scripts < <(files '*.sh' dev .ci/run)
[[ $fix != --fix ]] || clang-format-14 -i "${sources[@]}"
clang-format-14 --dry-run --Werror "${sources[@]}"
tools="build-tools/python"
# generated PAGE COMMAND...
generated() {
  local text
  text=$("${@:2}")
  [[ $fix != --fix ]] || echo "$text" >"$1"
  diff "$1" <(echo "$text") || {
    echo "$1 is stale; ./dev lint --fix rewrites it" >&2
    exit 1
  }
}
generated docs/ops.md "$build/bin/assay" list --markdown
generated docs/python-api.md "$tools/bin/python" scripts/python_api.py
scripts/speed_tables.py "$build/bin/assay" "$@"
[[ $fix != --fix ]] || "$tools/bin/ruff" format --quiet
"$tools/bin/ruff" format --check --quiet
"$tools/bin/ruff" check --quiet
"$tools/bin/mypy"
"$tools/bin/mypy" examples/python_template/kernels.py # Its module has the same name as another example's
shellcheck --external-sources "${scripts[@]}"
if command -v actionlint >/dev/null; then
  actionlint ci/github-*.yml examples/python_template/.github/workflows/gate.yml
else
  echo "actionlint is not installed, so the GitHub workflows were not checked" >&2
fi

# Most of clang-tidy's time goes to the libraries' headers, so each folder's sources are read as one unit.
rm -rf "$build/tidy"
mkdir -p "$build/tidy"
cuda=$(sed -n 's/^CUDAToolkit_BIN_DIR:PATH=//p' "$build/CMakeCache.txt")
while read -r file; do
  [[ -n $cuda ]] || ! grep -q "^#include <cu[db]\|cuda_status.hpp\|arguments.hpp\|gpu_kernels.hpp" "$file" || continue
  folder=${file%/*}
  echo "#include \"$PWD/$file\"  // NOLINT(bugprone-suspicious-include)" >>"$build/tidy/${folder//\//-}.cpp"
done < <(files '*.cpp' ':!harness/device/no_gpu.cpp' ':!tests/plugins/other_version.cpp')

flags=(-std=c++20 -fopenmp -I. -Ikernels/include -Iharness/core/include -isystem /usr/include/eigen3
  -DASSAY_PLUGIN_HAS_CUDA=1 -DASSAY_CUDA_MAJOR=13 -DREADER=config -DSLOWDOWN=0.06 -DWITH_RNA_KERNELS '-DASSAY_FAMILIES=""' '-DASSAY_BUILT_FAMILIES=""' "-DASSAY_HAS_CUDA=$((${#cuda} > 0))")
[[ -z $cuda ]] || flags+=(-isystem "$cuda/../include")
flags+=(-isystem "$("$tools/bin/python" -m nanobind --include_dir)"
  -isystem "$("$tools/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')")
tidy=clang-tidy-14
if command -v clang-tidy-22 >/dev/null; then
  tidy=clang-tidy-22 # It skips the libraries' declarations, and takes a quarter of the time
  flags+=(-idirafter "$(g++ -print-file-name=include)") # For omp.h, since Debian's libomp versions exclude each other
fi
printf '%s\n' "$build"/tidy/*.cpp | xargs -P "$(nproc)" -I {} "$tidy" --quiet --config-file=.clang-tidy {} -- "${flags[@]}"

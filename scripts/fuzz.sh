#!/usr/bin/env bash
# usage: fuzz.sh [SECONDS [READER...]]. Findings land in build-fuzz/findings; once fixed, they belong in the corpus.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
seconds=${1:-60}
shift || true
(($# > 0)) || set -- config tensor_file report

mkdir -p build-fuzz/findings
for reader in "$@"; do
  mkdir -p "build-fuzz/corpus/$reader"
  OMP_NUM_THREADS=1 "build-fuzz/bin/fuzz_$reader" -max_total_time="$seconds" -max_len=8192 -timeout=120 \
    -artifact_prefix="build-fuzz/findings/$reader-" "build-fuzz/corpus/$reader" "tests/fuzz/corpus/$reader"
done

#!/usr/bin/env bash
# usage: test.sh WAY BUILD. Takes one way of getting or using Assay, as a user would, in an empty folder.
set -euo pipefail
source=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CUDAARCHS=${CUDAARCHS:-75}

# Moved after installing, so that nothing can depend on the place.
install_assay() {
  cmake --install "$build" --prefix first >/dev/null
  mv first "moved here"
  assay="$work/moved here/bin/assay"
}

build_project() {
  cmake -S "$1" -B project -G Ninja -DCMAKE_PREFIX_PATH="$work/moved here" "${@:2}"
  cmake --build project
}

runs_without_the_checkout() {
  if ldd "$1" | grep -F -e "$build" -e "$source"; then exit 1; fi
  "$1" run conformance/rna --no-timing
  test -f "$(dirname "$1")/../share/assay/configs/schemas/report.schema.json"
}

archive() {
  cpack --config "$build/CPackConfig.cmake" -G TGZ -B .
  tar xf assay-*.tar.gz --strip-components=1
  runs_without_the_checkout bin/assay
  if ldd bin/assay | grep -e libbenchmark -e libfmt -e libzip | grep -vF "$work"; then exit 1; fi
  bin/assay run smoke --filter logits
}

debian() {
  command -v dpkg-shlibdeps && command -v file || exit 77
  cpack --config "$build/CPackConfig.cmake" -G DEB -B .
  dpkg-deb --field assay_*.deb Depends | grep libfmt
  dpkg-deb --extract assay_*.deb root
  runs_without_the_checkout root/usr/bin/assay
}

tutorial() {
  install_assay
  cp -r "$source/examples/layer_norm" .
  build_project layer_norm
  ctest --test-dir project --output-on-failure --no-tests=error
  grep -q '"kind": "cuda"' project/assay-reports/config.speed.json || return 0
  build_project layer_norm -DPLANT_BUG=ON
  "$assay" run layer_norm/config.json --experiment speed --plugin project/liblayer_norm.so >log && exit 1
  grep "gradient: .*d_x" log
}

new_plugin() {
  install_assay
  "$assay" new swish
  build_project swish
  "$assay" run swish/config.json --plugin project/libswish.so
  ctest --test-dir project --output-on-failure --no-tests=error
}

fetch_content() {
  git -C "$source" rev-parse HEAD || exit 77
  # A clone would lack the changes that aren't committed yet.
  mkdir origin
  git -C "$source" ls-files -z --cached --others --exclude-standard |
    tar -C "$source" -c --null --ignore-failed-read -T - | tar -C origin -x
  git -C origin init --quiet --initial-branch main
  git -C origin add .
  git -C origin -c user.name=test -c user.email=test@example.com commit --quiet -m "Assay"
  # The ci preset leaves out 8.0, for which only the binary family has code of its own. Later cards run the PTX.
  CUDAARCHS=80 cmake -S "$source/tests/packaging/consumer" -B project -G Ninja -DASSAY_URL="file://$work/origin" \
    -DASSAY_FAMILIES=rna,binary
  cmake --build project --target consumer
  project/consumer
}

near_duplicates() {
  install_assay
  [[ -e "moved here/lib/libassay_kernels.a" ]] || exit 77
  build_project "$source/examples/near_duplicates"
  printf 'Well, the quick brown fox jumps over the lazy dog by the river.\n\nSomething else is said here, at length.\n' >a.txt
  printf 'Filler.\r\n\r\nThe quick brown fox jumps over\r\nthe lazy dog by the river!\r\n' >b.txt
  if project/near_duplicates a.txt b.txt >pairs 2>log; then
    [[ $(cut -f 2- pairs) == $'a.txt:1\tb.txt:3' ]]
  else
    [[ ${ASSAY_REQUIRE_GPU:-} != 1 ]] && grep -i "driver\|device" log
  fi
}

ngram_lm() {
  install_assay
  [[ -e "moved here/lib/libassay_kernels.a" ]] || exit 77
  build_project "$source/examples/ngram_lm"
  project/ngram_lm absent.txt 2>log && exit 1
  grep absent.txt log
  if project/ngram_lm >perplexities 2>log; then
    awk '/^unigram/ { unigram = $NF } /^epoch/ { model = $NF } END { exit !(model > 0 && model < unigram) }' perplexities
  else
    [[ ${ASSAY_REQUIRE_GPU:-} != 1 ]] && grep -i "driver\|device" log
  fi
}

other_cuda_is_refused() {
  install_assay
  [[ -e "moved here/lib/libassay_kernels.a" ]] || exit 77
  build_project "$source/tests/packaging/consumer" -DCMAKE_CUDA_COMPILER_VERSION=99.1 2>log && exit 1
  tr -s ' \n' ' ' <log | grep "uses CUDA 99.1"
}

missing_packages() {
  cmake -S "$source" -B project -G Ninja -DASSAY_CUDA=OFF -DCMAKE_DISABLE_FIND_PACKAGE_{fmt,CLI11}=ON 2>log && exit 1
  [[ $(grep -c "CMake Error" log) == 1 ]]
  grep "conda install -c conda-forge fmt cli11$" log
  grep "apt-get install libfmt-dev libcli11-dev$" log
}

# Prints the architectures that Assay takes as a part of a project that has enabled CUDA.
architectures_under_parent() {
  rm -rf project
  cmake -S parent -B project -G Ninja -DASSAY_HARNESS=OFF -DCMAKE_CUDA_COMPILER="$nvcc" "$@" 2>warnings |
    sed -n 's/.*building the kernels for //p'
}

architectures() {
  nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
  [[ -x $nvcc ]] || exit 77
  mkdir parent
  printf 'cmake_minimum_required(VERSION 3.25)\nproject(parent CXX CUDA)\nadd_subdirectory("%s" assay)\n' "$source" \
    >parent/CMakeLists.txt
  [[ $(CUDAARCHS=80 architectures_under_parent -DCMAKE_CUDA_ARCHITECTURES=90) == 90 ]]
  [[ ! -s warnings ]]
  [[ $(CUDAARCHS=80 architectures_under_parent) == 80 ]]
  grep Hopper warnings
  unset CUDAARCHS
  [[ $(architectures_under_parent) == "75-real;80-real;90" ]]
}

installed_library() {
  install_assay
  build_project "$source/tests/packaging/consumer"
  project/consumer
}

"$1"

# What builds a manylinux_2_28 wheel. CUDA 12 runs on the drivers of both CUDA 12 and 13.
channels: [conda-forge]
dependencies:
  - sysroot_linux-64=2.28
  - gxx=14
  - cuda-version=12.9
  - benchmark=1.6.1  # Later builds need a newer libstdc++ than manylinux_2_28 has
  - bubblewrap
  - cli11
  - cmake
  - cuda-cupti-dev
  - cuda-nvcc
  - cuda-nvtx-dev
  - eigen
  - fmt
  - libboost-headers
  - libcublas-dev
  - libcurand-dev
  - libcusparse-dev
  - libzip
  - ninja
  - nlohmann_json
  - patchelf
  - pcre2
  - pip
  - pkg-config
  - python=3.12

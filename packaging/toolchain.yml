# What `make wheel` compiles with. CUDA 12 serves the drivers for 12 and 13, and the sysroot is that of manylinux_2_28.
channels:
  - conda-forge
dependencies:
  - cuda-nvcc 12.9.*
  - cuda-nvtx-dev 12.9.*
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*

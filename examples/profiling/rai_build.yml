rai:
  version: 0.2
  image: nvidia/cuda:12.4.1-devel-ubuntu22.04
resources:
  gpu:
    count: 1
commands:
  build:
    - nvcc -O2 -lineinfo /src/saxpy.cu -o saxpy
    - ./saxpy
    # Writes saxpy.ncu-rep into /build, so it comes back in the zip.
    - ncu --set full --export saxpy ./saxpy

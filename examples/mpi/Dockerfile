FROM debian:12
RUN apt-get update && apt-get install -y --no-install-recommends \
    gcc libc6-dev libopenmpi-dev openmpi-bin openssh-server python3-mpi4py

# Sums across two nodes, over TCP. NCCL on real GPUs is untried; see docs/mpi.md.
rai:
  version: 0.2
resources:
  nodes: 2
commands:
  build_image: # or name an image that has Open MPI and sshd, under `rai:`
    image_name: mpi-example
  build: # on every node
    - mpicc /src/allreduce.c -o allreduce
  launch: # on node 0, once every node has finished `build`
    - mpirun -np 4 ./allreduce
    - mpirun -np 4 python3 /src/allreduce.py

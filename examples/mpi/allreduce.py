"""Each rank brings its number plus one, and all learn the sum."""

import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank + 1)
sys.stdout.write(f"Python rank {world.rank} on {MPI.Get_processor_name()}: the sum is {total}\n")

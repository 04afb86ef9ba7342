// Each rank brings its number plus one, and all learn the sum.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  char node[MPI_MAX_PROCESSOR_NAME];
  int rank, length, sum;

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Get_processor_name(node, &length);
  int share = rank + 1;
  MPI_Allreduce(&share, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("C rank %d on %s: the sum is %d\n", rank, node, sum);
  return MPI_Finalize();
}

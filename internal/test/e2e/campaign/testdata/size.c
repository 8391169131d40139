/* Counts the ranks of its own job, and prints that beside the job's size. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	int rank, size, one = 1, count;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Reduce(&one, &count, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d of %d\n", count, size);
	return MPI_Finalize();
}

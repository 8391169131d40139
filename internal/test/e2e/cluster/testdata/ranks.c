/* Each rank prints its job's size, its host, its threads and the cores that it may use. With an
   argument, it then notes its process in that file, and never ends. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int one = 1, count;
	char host[256];
	cpu_set_t cores;
	MPI_Init(&argc, &argv);
	MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	gethostname(host, sizeof host);
	sched_getaffinity(0, sizeof cores, &cores);
	printf("%d %s %s %d\n", count, host, getenv("OMP_NUM_THREADS"), CPU_COUNT(&cores));
	fflush(stdout);
	if (argc > 1) {
		FILE *pids = fopen(argv[1], "a");
		fprintf(pids, "%d\n", getpid());
		fclose(pids);
		for (;;)
			pause();
	}
	return MPI_Finalize();
}

// Reports what an MPI's own header says, for comparison with abi.go.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VALUE(x) if (strcmp(name, #x) == 0) return (intptr_t)(x)
#define TAKES(f, ...) _Static_assert(__builtin_types_compatible_p(__typeof__(f), int(__VA_ARGS__)), #f)

TAKES(MPI_Init_thread, int *, char ***, int, int *);
TAKES(MPI_Initialized, int *);
TAKES(MPI_Finalized, int *);
TAKES(MPI_Finalize, void);
TAKES(MPI_Abort, MPI_Comm, int);
TAKES(MPI_Comm_rank, MPI_Comm, int *);
TAKES(MPI_Comm_size, MPI_Comm, int *);
TAKES(MPI_Comm_dup, MPI_Comm, MPI_Comm *);
TAKES(MPI_Comm_free, MPI_Comm *);
TAKES(MPI_Comm_set_errhandler, MPI_Comm, MPI_Errhandler);
TAKES(MPI_Error_string, int, char *, int *);
TAKES(MPI_Get_library_version, char *, int *);
TAKES(MPI_Irecv, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
TAKES(MPI_Isend, const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
TAKES(MPI_Testsome, int, MPI_Request *, int *, int *, MPI_Status *);
TAKES(MPI_Test, MPI_Request *, int *, MPI_Status *);
TAKES(MPI_Cancel, MPI_Request *);
TAKES(MPI_Request_free, MPI_Request *);
TAKES(MPI_Barrier, MPI_Comm);
TAKES(MPI_Bcast, void *, int, MPI_Datatype, int, MPI_Comm);

intptr_t probe(const char *name) {
	VALUE(sizeof(MPI_Request));
	VALUE(sizeof(MPI_Comm));
	VALUE(sizeof(int));
	VALUE(sizeof(Dl_info));
	VALUE(offsetof(Dl_info, dli_fname));
	VALUE(offsetof(Dl_info, dli_fbase));
	VALUE(sizeof(struct sigaction));
	VALUE(sizeof(stack_t));
	VALUE(RTLD_NOLOAD);
	VALUE(MPI_SUCCESS);
	VALUE(MPI_COMM_WORLD);
	VALUE(MPI_BYTE);
	VALUE(MPI_ERRORS_RETURN);
	VALUE(MPI_REQUEST_NULL);
	VALUE(MPI_STATUS_IGNORE);
	VALUE(MPI_STATUSES_IGNORE);
	VALUE(MPI_ANY_SOURCE);
	VALUE(MPI_THREAD_FUNNELED);
	VALUE(MPI_UNDEFINED);
	VALUE(MPI_MAX_ERROR_STRING);
	VALUE(MPI_MAX_LIBRARY_VERSION_STRING);
	return INTPTR_MAX;
}

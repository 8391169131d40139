"""The peer: a function, given as MODULE.py:NAME, through mpi4py.futures, stored by a hand-written COPY loop.

    mpirun -np N python3 -m mpi4py.futures futures.py URL FUNCTION N TASKS CHUNK COMMIT

It prints the seconds from the first dispatch to the last commit. Its table has two columns
and no index, and it cannot resume.
"""

import importlib
import io
import itertools
import sys
import time

import psycopg2  # type: ignore
from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def main(url: str, name: str, ranks: int, tasks: int, chunk: int, commit: int) -> None:
    # Under another MPI's launcher, every process would be rank 0 of 1.
    if MPI.COMM_WORLD.Get_size() != ranks:
        sys.exit(f"mpi4py, built for {MPI.get_vendor()}, sees {MPI.COMM_WORLD.Get_size()} of {ranks} ranks")
    module, name = name.split(".py:")
    function = getattr(importlib.import_module(module), name)
    connection = psycopg2.connect(url)
    cursor = connection.cursor()
    cursor.execute("CREATE TABLE peer (i bigint, value bigint)")
    connection.commit()
    with MPIPoolExecutor() as pool:
        list(pool.map(function, range(1, ranks + 1)))  # start-up is not timed
        began = time.perf_counter()
        results = enumerate(pool.map(function, range(1, tasks + 1), chunksize=chunk), 1)
        while rows := "".join([f"{i}\t{value}\n" for i, value in itertools.islice(results, commit)]):
            cursor.copy_expert("COPY peer FROM STDIN", io.StringIO(rows), size=1 << 16)
            connection.commit()
        print(time.perf_counter() - began)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))

"""The peer: a function, given as MODULE.py:NAME, through mpi4py.futures, stored by a hand-written binary COPY loop.

    mpirun -np N python3 -m mpi4py.futures futures.py URL FUNCTION N TASKS CHUNK COMMIT

It prints the seconds from the first dispatch to the last commit. Its table has the parameters and
the results, with no bookkeeping and no index, and it cannot resume.
"""

import importlib
import io
import itertools
import struct
import sys
import time
from typing import Any, Iterator

import psycopg2  # type: ignore
from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor

FLOATS = "energy energy_error magnetism magnetism_error heat susceptibility binder acceptance".split()
REALISTIC = f"""(i bigint, temperature float8, model text, _replicate bigint, {" float8, ".join(FLOATS)} float8,
    status text)"""
HEADER, TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def plain_rows(pool: Any, function: Any, tasks: int, chunk: int) -> Iterator[bytes]:
    pack = struct.Struct(">hiqiq").pack
    results = pool.map(function, range(1, tasks + 1), chunksize=chunk)
    return (pack(2, 8, i, 8, value) for i, value in enumerate(results, 1))


def realistic_rows(pool: Any, function: Any, tasks: int, chunk: int) -> Iterator[bytes]:
    points = list(itertools.product(range(1, tasks // 40 + 1), [0.5, 1.1, 1.7, 2.3, 2.9], ["ising", "potts"], range(4)))
    head, tail = struct.Struct(">hiqidi").pack, struct.Struct(">iq" + "id" * 8 + "i").pack
    results = pool.starmap(function, points, chunksize=chunk)
    for (i, t, model, replicate), (a, b, c, d, e, f, g, h, status) in zip(points, results):
        name, status = model.encode(), status.encode()
        yield (head(13, 8, i, 8, t, len(name)) + name
               + tail(8, replicate, 8, a, 8, b, 8, c, 8, d, 8, e, 8, f, 8, g, 8, h, len(status)) + status)


def main(url: str, name: str, ranks: int, tasks: int, chunk: int, commit: int) -> None:
    # Under another MPI's launcher, every process would be rank 0 of 1.
    if MPI.COMM_WORLD.Get_size() != ranks:
        sys.exit(f"mpi4py, built for {MPI.get_vendor()}, sees {MPI.COMM_WORLD.Get_size()} of {ranks} ranks")
    module, name = name.split(".py:")
    function = getattr(importlib.import_module(module), name)
    table, columns, make_rows = "peer", "(i bigint, value bigint)", plain_rows
    if name == "simulate":
        table, columns, make_rows = "realistic", REALISTIC, realistic_rows
    connection = psycopg2.connect(url)
    cursor = connection.cursor()
    cursor.execute(f"CREATE TABLE {table} {columns}")
    connection.commit()
    with MPIPoolExecutor() as pool:
        list(make_rows(pool, function, 40, 1))  # start-up is not timed
        began = time.perf_counter()
        lines = make_rows(pool, function, tasks, chunk)
        while rows := b"".join(itertools.islice(lines, commit)):
            cursor.copy_expert(f"COPY {table} FROM STDIN BINARY", io.BytesIO(HEADER + rows + TRAILER), size=1 << 16)
            connection.commit()
        print(time.perf_counter() - began)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))

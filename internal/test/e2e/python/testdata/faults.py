import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import farmrun

with open("imports", "a") as journal:
    journal.write("x")


def inner():
    raise ValueError("no convergence")


def fail(fault):
    if fault == "raise":
        inner()
    if fault == "permanent":
        raise farmrun.Permanent("negative mass")
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "exit":
        os._exit(3)
    if fault == "exit0":
        sys.exit(0)
    if fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "orphan":  # its child keeps the pipes open
        if os.fork():
            os._exit(4)
        signal.pause()
    if fault == "loop":
        signal.signal(signal.SIGTERM, lambda *_: None)
        ctypes.PyDLL(None).sleep(600)
        sum(range(10**18))
    if fault == "set":
        return {"stats": {"seen": {1}}}
    if fault == "once" and farmrun.task().attempt == 1:
        os._exit(5)
    return {"fine": fault}


def square(x):
    return x * x


def disturb(way):
    print(way)
    if way == "print":
        os.write(1, b'\x00\xff{"result": 1}\n' * 3)
        subprocess.run(["echo", "from a child"], check=True)
    elif way == "read":
        assert sys.stdin.read() == ""
    elif way == "chdir":
        os.chdir("/")
    elif way == "close":
        sys.stdout.close()
    elif way == "mpi4py":
        from mpi4py import MPI
        assert MPI.COMM_WORLD.Get_size() == 1
    elif way != "nothing":
        with multiprocessing.get_context(way).Pool(2) as pool:
            assert pool.map(square, [2, 3]) == [4, 9]
    return {"echo": way, "home": way == "chdir" or os.path.exists("faults.py")}


def surroundings(i):
    task = farmrun.task()
    (task.out / "kept").write_text(str(i))
    assert not list(task.scratch.iterdir())
    (task.scratch / "gone").touch()
    data = farmrun.shared("table")
    assert data.readonly
    return {"id": task.id, "copy": task.replicate, "table": bytes(data).decode(), "scratch": task.scratch,
            "kept": task.out / "kept",
            "threads": os.environ["OMP_NUM_THREADS"], "gpu": os.environ["CUDA_VISIBLE_DEVICES"]}


def count_up(to):
    file = farmrun.task().checkpoint / "count"
    count = int(file.read_text()) if file.exists() else 0
    if count < to:
        file.write_text(str(count + 1))
    if count != to:
        raise farmrun.Unfinished
    return count


signalled = []


def heed(i):
    if i == 1:
        signal.signal(signal.SIGTERM, lambda *_: signalled.append(True))
        signal.pause()
    return {"signalled": bool(signalled)}


def write_and_wait(waits):
    if waits:
        (farmrun.task().out / "first").write_text("kept")
        open("began", "w").close()
        while not os.path.exists("gate"):
            time.sleep(0.02)
    return {"has_module": os.path.exists(farmrun.__file__)}

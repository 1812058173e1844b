"""Usage: job.py own|pool|send cupy|numba|torch; job.py judge REPORT...

`own` and `pool` compute on that allocator, and print a digest. `send` is a rank of an MPI job,
which passes four messages of 12 MiB. `judge` fails unless its reports say that all went by IPC.
"""

import hashlib
import json
import sys
from pathlib import Path

import driver
import frameworks
import memlocus
import numpy


def compute(framework, on_pool):
    start = numpy.random.default_rng(1).integers(7, size=(512, 512)).astype(numpy.float32)
    result, array = framework.compute(start), framework.upload(start)
    assert (memlocus.pool_usage().used >= array.nbytes) == on_pool
    print("digest", hashlib.sha256(result.tobytes()).hexdigest())


def send(framework):
    from mpi4py import MPI

    world, neighbour = MPI.COMM_WORLD, framework.empty(4 << 20)
    for step in range(2):  # smcuda stages each rank's first message, while it sets IPC up
        (world.Send if world.rank == step else world.Recv)(neighbour, 1 - world.rank)
    for step in range(4):
        payload = numpy.arange(3 << 20, dtype="i4") + step
        is_sender = world.rank == step % 2
        array = framework.upload(payload if is_sender else 0 * payload)
        driver.call("cuCtxSynchronize")
        assert memlocus.pool_usage().used >= array.nbytes + len(neighbour)
        with memlocus.register(array, name="halo"):
            (world.Send if is_sender else world.Recv)(array, 1 - world.rank)
        assert (framework.download(array) == payload).all()
        del array
        framework.empty_cache()


def judge(*files):
    reports = [json.loads(Path(file).read_text()) for file in files]
    assert [report["findings"] for report in reports] == [[], []], reports
    halos = [report["transfers"]["by_region"]["halo"] for report in reports]
    moved = {path: sum(halo[path]["bytes"] for halo in halos) for path in halos[0]}
    assert (moved["ipc"], moved["host"], moved["bounce"]) == (48 << 20, 0, 0), moved


def main(task, *arguments):
    if task == "judge":
        return judge(*arguments)
    framework = frameworks.load(*arguments)
    if task != "own":
        memlocus.use_pool(*arguments)
    return send(framework) if task == "send" else compute(framework, task == "pool")


if __name__ == "__main__":
    main(*sys.argv[1:])

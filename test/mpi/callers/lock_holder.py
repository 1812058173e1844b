"""A thread sends, while the main one waits for the peer in code that keeps the interpreter's lock."""

import ctypes
import threading

from mpi4py import MPI

world = MPI.COMM_WORLD
barrier = ctypes.PyDLL(MPI.__file__).MPI_Barrier


def send(started):
    started.set()
    world.Send(bytearray(4), 1)


for _ in range(50):
    if world.rank == 0:
        event = threading.Event()
        thread = threading.Thread(target=send, args=(event,))
        thread.start()
        event.wait()
        barrier(ctypes.c_void_p(MPI._handleof(world)))
        thread.join()
    else:
        world.Recv(bytearray(4), 0)
        world.Barrier()
print("passed lock-holder")

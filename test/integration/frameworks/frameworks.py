"""Runs a small computation in one GPU framework, and prints a digest of its result.

Usage: frameworks.py torch|cupy|jax [--classify]

With --classify, which needs `memlocus run`, it also checks what memlocus says of the framework's
buffers, and that memlocus has not had to leave its default mode.
"""

import ctypes
import faulthandler
import hashlib
import sys

import numpy

HOST, PINNED, DEVICE, MANAGED = 1, 2, 3, 4
SIDE = 512


class State(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("mode", ctypes.c_char_p),
        ("reason", ctypes.c_char_p),
        ("driver_path", ctypes.c_char_p),
        ("driver_version", ctypes.c_int),
        ("hooks", ctypes.c_uint32),
    ]


# Each of these computes from `start`, with buffers coming and going. It returns the result, and a
# list of (owner, address, length, kind). Small whole numbers keep the arithmetic exact.


def with_torch(start):
    import torch

    value = torch.from_numpy(start).cuda()
    for step in range(1, 9):
        value = (value.repeat(step, 1) @ value)[-SIDE:] % 7 + value.T % 2
        torch.cuda.empty_cache()
    tensors = [
        (value, DEVICE),
        (torch.zeros(100 << 20, dtype=torch.uint8, device="cuda"), DEVICE),
        (value.cpu().pin_memory(), PINNED),
        (value.cpu(), HOST),
    ]
    return value.cpu().numpy(), [(t, t.data_ptr(), t.nbytes, kind) for t, kind in tensors]


def with_cupy(start):
    import cupy

    value = cupy.asarray(start)
    for step in range(1, 9):
        value = (cupy.tile(value, (step, 1)) @ value)[-SIDE:] % 7 + value.T % 2
        cupy.get_default_memory_pool().free_all_blocks()
    length = 100000
    blocks = [
        (cupy.cuda.malloc_async(length), DEVICE),
        (cupy.cuda.malloc_managed(length), MANAGED),
        (cupy.cuda.alloc_pinned_memory(length), PINNED),
    ]
    buffers = [(block, block.ptr, length, kind) for block, kind in blocks]
    return value.get(), buffers + [(value, value.data.ptr, value.nbytes, DEVICE)]


def with_jax(start):
    import jax

    value = jax.device_put(start, jax.devices("gpu")[0])
    advance = jax.jit(lambda v: (v * 3 + v[::-1]) % 7)
    for _ in range(8):
        value = advance(value)
    pinned = jax.device_put(value, value.sharding.with_memory_kind("pinned_host"))
    arrays = [(value, DEVICE), (pinned, PINNED)]
    return numpy.asarray(value), [(a, a.unsafe_buffer_pointer(), a.nbytes, k) for a, k in arrays]


def classify(buffers):
    memlocus = ctypes.CDLL(None)
    for owner, address, length, kind in buffers:
        for byte in (address, address + length - 1):
            said = memlocus.mlc_kind(ctypes.c_void_p(byte))
            if said != kind:
                sys.exit(f"a {type(owner).__name__} of kind {kind} is taken for kind {said}")

    state = State(struct_size=ctypes.sizeof(State))
    if memlocus.mlc_state_get(ctypes.byref(state)) != 0 or state.mode != b"bistro":
        sys.exit(f"the mode is {state.mode}: {state.reason}")


def main():
    faulthandler.dump_traceback_later(25, exit=True)
    compute = {"torch": with_torch, "cupy": with_cupy, "jax": with_jax}[sys.argv[1]]
    start = numpy.random.default_rng(1).integers(7, size=(SIDE, SIDE)).astype(numpy.float32)
    result, buffers = compute(start)
    if sys.argv[2:] == ["--classify"]:
        classify(buffers + [(start, start.ctypes.data, start.nbytes, HOST)])
    print("digest", hashlib.sha256(result.tobytes()).hexdigest())


if __name__ == "__main__":
    main()

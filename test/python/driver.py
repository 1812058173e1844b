"""The CUDA driver, real or simulated, by ctypes."""

import contextlib
import ctypes
import os
from ctypes import byref, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
ON_GPU = os.environ.get("MLC_GPU") == "yes"
library = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    """A plain number is passed in 64 bits."""
    widened = [c_uint64(each) if isinstance(each, int) else each for each in arguments]
    result = getattr(library, name)(*widened)
    assert result == 0, f"{name} returned {result}"


def get(name, *arguments):
    """For a function whose first argument is its result."""
    result = c_uint64()
    call(name, byref(result), *arguments)
    return result.value


def has_started():
    return library.cuCtxGetCurrent(byref(c_void_p())) == 0


def enter(device=0):
    call("cuInit", 0)
    call("cuCtxSetCurrent", get("cuDevicePrimaryCtxRetain", device))


def free_and_total():
    free, total = c_size_t(), c_size_t()
    call("cuMemGetInfo_v2", byref(free), byref(total))
    return free.value, total.value


def nonblocking_stream():
    return get("cuStreamCreate", 1)


@contextlib.contextmanager
def held_up(stream):
    """What is queued on the stream within this block waits for its end, as behind a long kernel."""
    word = get("cuMemAllocHost_v2", 4)
    ctypes.memset(word, 0, 4)
    call("cuStreamWaitValue32_v2", stream, word, 1, 0)
    try:
        yield
    finally:
        ctypes.c_uint32.from_address(word).value = 1


@contextlib.contextmanager
def capturing(stream):
    relaxed = 2
    call("cuStreamBeginCapture_v2", stream, relaxed)
    try:
        yield
    finally:
        call("cuStreamEndCapture", stream, byref(c_void_p()))


class DeviceArray:
    """The least that __cuda_array_interface__ asks for."""

    def __init__(self, address, shape, typestr="|u1", strides=None):
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": shape,
            "typestr": typestr,
            "strides": strides,
        }

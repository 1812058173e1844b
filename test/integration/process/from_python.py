"""Loads memlocus and the driver as Python does, RTLD_LOCAL, in either order. Prints the mode."""

import ctypes
import sys

HOST, DEVICE = 1, 3


class State(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("mode", ctypes.c_char_p),
        ("reason", ctypes.c_char_p),
    ]


def load_memlocus():
    library = ctypes.CDLL("libmemlocus.so.0", ctypes.RTLD_LOCAL)
    assert library.mlc_init() == 0
    return library


def main(order):
    memlocus = load_memlocus() if order == "before" else None
    cuda = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_LOCAL)
    context, buffer = ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(4096)) == 0
    memlocus = memlocus or load_memlocus()

    assert memlocus.mlc_kind(buffer) == DEVICE
    assert cuda.cuMemFree_v2(buffer) == 0
    assert memlocus.mlc_kind(buffer) == HOST

    room = ctypes.create_string_buffer(256)
    state = State.from_buffer(room)
    state.struct_size = len(room)
    assert memlocus.mlc_state_get(room) == 0
    print(f"{state.mode.decode()}: {state.reason.decode()}")


main(sys.argv[1])

"""Runs CuPy on the simulated driver. NVIDIA's runtime, which CuPy links statically, cannot start
there, so each of its functions is overwritten with a jump to the simulated runtime's."""

import ctypes
import importlib.util
import mmap
import os
import struct
import subprocess
from pathlib import Path

JUMP_TO_THE_NEXT_WORD = b"\xff\x25\0\0\0\0"  # on x86-64


def replace_in_cupy():
    assert os.uname().machine == "x86_64", "only x86-64's jump is known here"
    package = Path(importlib.util.find_spec("cupy_backends").origin).parent
    (path,) = package.glob("cuda/api/runtime.*.so")
    module = ctypes.CDLL(path)
    simulated = ctypes.CDLL(os.environ["MLC_BUILD"] + "/test/sim/.libs/libcudart.so.12")
    listed = subprocess.check_output(["nm", "--defined-only", path], text=True).splitlines()
    offsets = {name: int(offset, 16) for offset, _, name in map(str.split, listed)}
    bias = ctypes.cast(module.PyInit_runtime, ctypes.c_void_p).value - offsets["PyInit_runtime"]

    for name, offset in offsets.items():
        if name.startswith("cuda") and hasattr(simulated, name):
            target = ctypes.cast(getattr(simulated, name), ctypes.c_void_p).value
            overwrite(bias + offset, JUMP_TO_THE_NEXT_WORD + struct.pack("Q", target))


def overwrite(address, code):
    into_page = address % mmap.PAGESIZE
    pages = ctypes.c_void_p(address - into_page), ctypes.c_size_t(into_page + len(code))
    everything = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    assert ctypes.CDLL(None).mprotect(*pages, everything) == 0
    ctypes.memmove(address, code, len(code))

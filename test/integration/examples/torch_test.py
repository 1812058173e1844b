"""Usage: torch_test.py LIBRARY calls|own|pool

`calls` uses the two entry points as PyTorch does, and needs no PyTorch. The others run the example
on one allocator, and print its losses.
"""

import ctypes
import faulthandler
import sys
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p

DEVICE = 3


class PoolInfo(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("kind", c_int),
        ("backing", c_int),
        ("device", c_int),
        ("flags", c_uint32),
        ("context", c_void_p),
        ("limit", c_size_t),
        ("driver_pool", c_void_p),
        ("decompress", c_int * 2),
        ("bytes", c_size_t * 4),
        ("blocks", c_size_t),
        ("allocations", c_uint64),
        ("slab_counts", c_uint64 * 3),
    ]


def default_pool(memlocus, device):
    pool, info = c_uint64(), PoolInfo(struct_size=ctypes.sizeof(PoolInfo))
    assert memlocus.mlc_pool_default(DEVICE, device, byref(pool)) == 0
    assert memlocus.mlc_pool_get(pool, byref(info)) == 0
    return info


def calls(memlocus):
    """PyTorch calls neither mlc_init nor anything else, and may not have made a context current."""
    alloc, free = memlocus.mlc_torch_alloc, memlocus.mlc_torch_free
    alloc.argtypes, alloc.restype = [c_size_t, c_int, c_void_p], c_void_p
    free.argtypes, free.restype = [c_void_p, c_size_t, c_int, c_void_p], None
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    for device in (0, 1):
        block = alloc(1000, device, None)
        assert memlocus.mlc_kind(c_void_p(block)) == DEVICE
        pool = default_pool(memlocus, device)
        assert (pool.device, pool.blocks) == (device, 1)
        free(block, 1000, device, None)
        assert default_pool(memlocus, device).blocks == 0
        assert alloc(1000, device, None) == block
        assert alloc(0, device, None) is None
        free(None, 0, device, None)
    assert alloc(1 << 50, 0, None) is None


def train(library, on_pool):
    import torch_pool

    if on_pool:
        torch_pool.use_memlocus(library)
    losses = torch_pool.train()
    assert losses[-1] < losses[0], losses
    allocations = default_pool(ctypes.CDLL(library), 0).allocations
    assert allocations > 50 if on_pool else allocations == 0, allocations
    print("losses", *map(float.hex, losses))


if __name__ == "__main__":
    faulthandler.dump_traceback_later(40, exit=True)
    if sys.argv[2] == "calls":
        calls(ctypes.CDLL(sys.argv[1]))
    else:
        train(sys.argv[1], sys.argv[2] == "pool")

"""Usage: torch_test.py LIBRARY calls|rules

Tests mlc_torch_alloc and mlc_torch_free. `calls` uses them as PyTorch does, and needs no PyTorch.
`rules` checks what PyTorch promises of its memory, with them under a MemPool.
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


def statistics_follow_tensors(torch, memlocus):
    size = 64 << 20
    before, blocks = torch.cuda.memory_allocated(), default_pool(memlocus, 0).blocks
    tensor = torch.empty(size, dtype=torch.uint8, device="cuda")
    assert default_pool(memlocus, 0).blocks == blocks + 1
    assert torch.cuda.memory_allocated() == before + size
    del tensor
    assert torch.cuda.memory_allocated() == before


def a_recorded_stream_keeps_its_tensor(torch):
    side = torch.cuda.Stream()
    source, copy = (torch.full((1 << 24,), value, device="cuda") for value in (1, 0))
    torch.cuda._sleep(1)  # loading a kernel waits for the device
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(1 << 29)
        copy.copy_(source)
    source.record_stream(side)
    address = source.data_ptr()
    del source
    successor = torch.full_like(copy, 2)
    assert successor.data_ptr() != address or side.query()
    torch.cuda.synchronize()
    assert bool((copy == 1).all())


def too_large_a_tensor_raises(torch):
    size = max(200 << 30, 2 * torch.cuda.mem_get_info()[1])
    try:
        torch.empty(size, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        assert torch.ones(1 << 24, device="cuda")[-1].item() == 1
    else:
        raise AssertionError(f"{size} bytes were allocated")


def rules(library):
    import torch

    global allocator  # PyTorch calls it until the last segment is released
    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        library, "mlc_torch_alloc", "mlc_torch_free"
    )
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool):
        statistics_follow_tensors(torch, ctypes.CDLL(library))
        a_recorded_stream_keeps_its_tensor(torch)
        too_large_a_tensor_raises(torch)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(40, exit=True)
    if sys.argv[2] == "calls":
        calls(ctypes.CDLL(sys.argv[1]))
    else:
        rules(sys.argv[1])

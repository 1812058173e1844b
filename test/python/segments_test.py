"""use_pool("torch") with no PyTorch: segments.c is its library, and a few names are its module."""

import ctypes
import os
import sys
import types
import unittest
from ctypes import byref, c_size_t, c_void_p
from unittest import mock

import driver
import memlocus
from driver import MIB

CUDA_OUT_OF_MEMORY = 2


torch = sys.modules["torch"] = types.SimpleNamespace(
    version=types.SimpleNamespace(cuda="13.0"),
    cuda=types.SimpleNamespace(
        get_allocator_backend=lambda: "native", memory=types.SimpleNamespace(_snapshot=dict)
    ),
)


def load_library():
    """ctypes alone would bind every import at once."""
    libc = ctypes.CDLL(None)
    libc.dlopen.restype = c_void_p
    return ctypes.CDLL("segments", handle=libc.dlopen(os.environb[b"SEGMENTS"], os.RTLD_LAZY))


class Segments(unittest.TestCase):
    library = older = None

    def setUp(self):
        driver.enter()
        if not self.library:
            Segments.library = load_library()
            Segments.older = self.malloc(40 * MIB)
        memlocus.use_pool("torch")

    def malloc(self, size, expected=0):
        block = c_void_p()
        self.assertEqual(self.library.malloc_segment(byref(block), c_size_t(size)), expected)
        return block.value

    def free(self, *blocks):
        for block in blocks:
            self.assertEqual(self.library.free_segment(c_void_p(block)), 0)

    def test_segments_come_from_the_pool_and_their_memory_goes_back(self):
        first, second = self.malloc(12 * MIB), self.malloc(12 * MIB)
        self.assertEqual(memlocus.pool_usage(), memlocus.PoolUsage(24 * MIB, 24 * MIB))
        self.assertEqual([memlocus.query(block).offset for block in (first, second)], [0, 0])
        self.free(first, second)
        self.assertEqual(memlocus.pool_usage(), memlocus.PoolUsage(0, 0))

    def test_an_older_segment_and_every_error_are_cudas(self):
        self.free(self.older, None)
        self.assertEqual(memlocus.kind(self.older), "host")
        self.assertNotEqual(self.library.free_segment(c_void_p(self.older)), 0)
        self.malloc(1 << 50, expected=CUDA_OUT_OF_MEMORY)
        self.assertIsNone(self.malloc(0))

    def test_a_free_during_a_capture_is_made_with_the_next_one(self):
        before = self.malloc(12 * MIB)
        with driver.capturing(driver.nonblocking_stream()):
            self.free(before)
            during = self.malloc(12 * MIB)
        self.assertEqual(memlocus.pool_usage().used, 24 * MIB)
        self.free(during)
        self.assertEqual(memlocus.pool_usage().reserved, 0)

    def test_the_pool_serves_again_after_a_reset(self):
        self.malloc(MIB)
        driver.call("cuDevicePrimaryCtxReset_v2", 0)
        driver.enter()
        block = self.malloc(3 * MIB)
        self.assertEqual((memlocus.kind(block), memlocus.pool_usage().used), ("device", 3 * MIB))
        self.free(block)


class Refusals(unittest.TestCase):
    """SEGMENTS has a static runtime here."""

    def refused(self, cause):
        self.assertRaisesRegex(memlocus.Error, cause, memlocus.use_pool, "torch")

    def test_a_pytorch_that_cannot_be_served_is_told_why(self):
        with mock.patch.object(torch.version, "cuda", None):
            self.refused("this build has no CUDA")
        with mock.patch.object(torch.cuda, "get_allocator_backend", lambda: "cudaMallocAsync"):
            self.refused("its allocator is cudaMallocAsync; remove that setting")
        with mock.patch.dict(os.environ, PYTORCH_ALLOC_CONF="a:1, expandable_segments: True"):
            self.refused("PYTORCH_ALLOC_CONF asks for expandable segments")
        settings = {"allocator_settings": {"expandable_segments": True}}
        with mock.patch.object(torch.cuda.memory, "_snapshot", lambda: settings):
            self.refused("it is set to expandable segments")
        self.refused("has no libc10_cuda.so")
        load_library()
        self.refused("does not import cudaFree from a shared CUDA runtime")

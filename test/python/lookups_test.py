"""kind, query and route, with nothing but the standard library."""

import array
import ctypes
import mmap
import re
import subprocess
import sys
import typing
import unittest
from pathlib import Path

import driver
import memlocus
from driver import MIB, DeviceArray

HEADER = (Path(__file__).parents[2] / "src/include/memlocus.h").read_text()


class Import(unittest.TestCase):
    def test_import_starts_neither_cuda_nor_a_thread_nor_a_framework(self):
        program = """if True:
            import os, sys, memlocus, driver
            assert memlocus.kind(b"x") == "host" and not driver.has_started()
            assert len(os.listdir("/proc/self/task")) == 1
            assert not {"numpy", "cupy", "numba", "torch"} & set(sys.modules)"""
        subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, check=True)

    def test_the_version_is_the_headers(self):
        major, minor = re.findall(r"#define MLC_VERSION_M..OR (\d+)", HEADER)
        self.assertRegex(memlocus.__version__, rf"^{major}\.{minor}\.\d+$")

    def test_names_and_constants_are_the_headers(self):
        def named(prefix, value=r"\d+"):
            found = re.findall(
                rf"^ +MLC_{prefix}_(\w+) = {value}[, \n](?!<<)", HEADER, re.MULTILINE
            )
            return tuple(name.lower().replace("_", "-") for name in found)

        self.assertEqual(typing.get_args(memlocus.Kind), named("KIND"))
        self.assertEqual(typing.get_args(memlocus.Peer), named("PEER"))
        self.assertEqual(memlocus._lookups._CAPABILITIES, named("CAP", r"1 << \d+"))
        for name, value in vars(memlocus._library).items():
            if name.isupper() and isinstance(value, int):
                spelt = f"({value}|1 << {value.bit_length() - 1})"
                self.assertRegex(HEADER, rf"MLC_{name} (= )?{spelt}\b", name)


class Lookups(unittest.TestCase):
    def setUp(self):
        driver.enter()
        self.device = driver.get("cuMemAlloc_v2", MIB)
        self.addCleanup(driver.call, "cuMemFree_v2", self.device)

    def test_host_buffers_are_host(self):
        buffers = b"x", b"", bytearray(9), array.array("d", [1]), mmap.mmap(-1, 9), ctypes.c_int()
        for buffer in buffers:
            self.assertEqual(memlocus.kind(buffer), "host")
        info = memlocus.query(b"text")
        self.assertEqual((info.kind, info.device, info.base, info.region), ("host", None, 0, None))

    def test_each_kind_is_named_in_every_form(self):
        pinned = driver.get("cuMemAllocHost_v2", 64)
        managed = driver.get("cuMemAllocManaged", 64, 1)
        for address, kind in (self.device, "device"), (pinned, "pinned"), (managed, "managed"):
            pointer = ctypes.cast(address, ctypes.POINTER(ctypes.c_float))
            buffer = (ctypes.c_char * 64).from_address(address)
            for x in (
                address,
                ctypes.c_void_p(address),
                pointer,
                buffer,
                DeviceArray(address, (64,)),
            ):
                self.assertEqual(memlocus.kind(x), kind, x)

    def test_a_query_describes_the_allocation(self):
        info = memlocus.query(DeviceArray(self.device + 512, (4, 8), "<f8"))
        self.assertEqual((info.base, info.length, info.offset), (self.device, MIB, 512))
        self.assertEqual((info.device, info.origin, info.spans), (0, "plain", False))
        self.assertIn("legacy-ipc", info.capabilities)
        self.assertNotIn("handle-fd", info.capabilities)
        self.assertEqual(info.id, memlocus.query(self.device).id)

    def test_a_freed_address_is_host_again(self):
        address = driver.get("cuMemAlloc_v2", 64 * MIB)
        self.assertEqual(memlocus.kind(address), "device")
        driver.call("cuMemFree_v2", address)
        self.assertEqual(memlocus.kind(address), "host")

    def test_a_range_over_two_allocations_spans_them(self):
        blocks = [driver.get("cuMemAlloc_v2", 512) for _ in range(8)]
        first = next(block for block in blocks if block + 512 in blocks)
        info = memlocus.query(first, 1024)
        self.assertEqual((info.kind, info.spans, info.length), ("device", True, 512))

    def test_a_range_of_two_kinds_has_none(self):
        buffer = mmap.mmap(-1, 2 * MIB)
        with memlocus.register(memoryview(buffer)[:MIB], pin=True):
            self.assertEqual(memlocus.kind(buffer), "unknown")
            with self.assertRaisesRegex(memlocus.Error, "2097152 bytes .* more than one kind"):
                memlocus.query(buffer)

    def test_plain_memory_goes_by_ipc_and_pool_memory_says_why_not(self):
        self.assertEqual(memlocus.route(self.device, MIB).paths[0], "legacy-ipc")
        route = memlocus.route(DeviceArray(driver.get("cuMemAllocAsync", MIB, 0), (MIB,)))
        self.assertEqual(route.paths, ("staged",))
        self.assertEqual(set(route.refusals), {"direct", "legacy-ipc", "handle", "rdma", "dma-buf"})
        self.assertIn("pool", route.refusals["legacy-ipc"].reason)
        self.assertTrue(route.refusals["legacy-ipc"].cure)

    def test_a_route_depends_on_the_peer(self):
        self.assertEqual(memlocus.route(self.device, peer="this-process").paths[0], "direct")
        self.assertIn("legacy-ipc", memlocus.route(self.device, peer="remote").refusals)
        self.assertIn("legacy-ipc", memlocus.route(self.device, device=0).paths)
        near, far = (memlocus.route(self.device, peer="remote", same_fabric=s) for s in (1, 0))
        self.assertNotEqual(near.refusals["handle"], far.refusals["handle"])

    def test_bad_arguments_name_their_cause(self):
        for call, error, cause in (
            (lambda: memlocus.kind("text"), TypeError, "type str: it is no address or buffer"),
            (lambda: memlocus.kind(None), TypeError, "NoneType"),
            (lambda: memlocus.kind(True), TypeError, "bool"),
            (lambda: memlocus.kind(1.0), TypeError, "float"),
            (lambda: memlocus.kind(-1), ValueError, "not a range"),
            (lambda: memlocus.kind(self.device + (1 << 64)), ValueError, "not a range"),
            (lambda: memlocus.query(self.device, -1), ValueError, "not a range"),
            (lambda: memlocus.query(self.device, (1 << 64) - 1), memlocus.Error, "past the end"),
            (lambda: memlocus.query(b"text", 2), TypeError, "only an address takes a length"),
            (lambda: memlocus.kind(DeviceArray(1, (1,), "?")), TypeError, "size of an element"),
            (lambda: memlocus.kind(DeviceArray(1, (1, 1), strides=(1,))), TypeError, "1 strides"),
            (lambda: memlocus.route(b"x", peer="near"), ValueError, "'this-node', 'remote', not"),
            (lambda: memlocus.route(b"x", device=1 << 32), ValueError, "no device 4294967296"),
            (lambda: memlocus.use_pool("jax"), ValueError, "'numba', 'torch', not 'jax'"),
            (lambda: memlocus.pool_usage(-1), ValueError, "no device -1"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(error, cause):
                call()

"""A framework on the pool keeps its promises. Each class needs a process of its own."""

import gc
import multiprocessing
import unittest
from concurrent.futures import ThreadPoolExecutor, wait

import driver
import frameworks
import memlocus
import numpy
from driver import MIB

simulated_only = unittest.skipIf(driver.ON_GPU, "it fills the device, or needs a second one")


def address_of(array):
    return array.__cuda_array_interface__["data"][0]


def in_another_thread(function, *arguments):
    thread = ThreadPoolExecutor(1)
    future = thread.submit(function, *arguments)
    thread.shutdown(wait=False)
    return future


class Promises:
    framework, spare, small_size = None, 0, 4 * MIB

    def setUp(self):
        cls = type(self)
        if cls.framework is None:
            cls.framework = frameworks.load(cls.name)
            memlocus.use_pool(cls.name)
            cls.started_cuda = driver.has_started()
            cls.first_array_was_pooled = (cls.framework.empty(MIB), memlocus.pool_usage(0))[1].used
        memlocus.use_pool(cls.name)
        self.empty = self.framework.empty
        gc.collect()
        self.framework.empty_cache()

    def test_use_pool_does_not_start_cuda_and_serves_the_first_array(self):
        self.assertFalse(self.started_cuda)
        self.assertTrue(self.first_array_was_pooled)

    def test_arrays_begin_allocations_that_ipc_accepts_and_keep_their_data(self):
        sources = [numpy.full(12 * MIB, value, "u1") for value in (1, 2)]
        arrays = [self.framework.upload(source) for source in sources]
        self.assertEqual(memlocus.pool_usage(0).used, 24 * MIB)
        for array, source in zip(arrays, sources):
            self.assertEqual(memlocus.kind(array), "device")
            self.assertEqual(memlocus.query(array).offset, 0)
            self.assertEqual(memlocus.route(array).paths[0], "legacy-ipc")
            self.assertTrue((self.framework.download(array) == source).all())

    def test_every_thread_is_served(self):
        array = in_another_thread(self.empty, 12 * MIB).result()
        self.assertEqual(memlocus.pool_usage(0).used, len(array))

    @simulated_only
    def test_each_device_has_its_pool(self):
        array = self.empty(12 * MIB, device=1)
        self.assertEqual(memlocus.query(array).device, 1)
        used = [memlocus.pool_usage(device).used for device in (0, 1, None)]
        self.assertEqual(used, [0, 12 * MIB, 12 * MIB])

    def test_its_statistics_follow_its_arrays(self):
        before = self.framework.used()
        array = self.empty(64 * MIB)
        self.assertEqual(self.framework.used() - before, len(array))
        del array
        self.assertEqual(self.framework.used(), before)

    def test_emptying_its_cache_gives_memory_back(self):
        self.empty(512 * MIB)
        self.assertGreaterEqual(memlocus.pool_usage(0).reserved, 512 * MIB)
        self.framework.empty_cache()
        self.assertEqual(memlocus.pool_usage(0).used, 0)
        self.assertLessEqual(memlocus.pool_usage(0).reserved, self.spare)

    def test_too_large_an_array_raises_its_own_error(self):
        self.empty(1)
        with self.assertRaisesRegex(self.framework.out_of_memory, "(?i)out.of.memory"):
            self.empty(max(200 << 30, 2 * driver.free_and_total()[1]))
        self.assertEqual(memlocus.kind(self.empty(MIB)), "device")

    @simulated_only
    def test_what_it_has_cached_serves_a_larger_array(self):
        self.empty(1)
        tenth = driver.free_and_total()[0] // 10
        self.empty(tenth)
        self.assertEqual(memlocus.kind(self.empty(tenth * 19 // 2)), "device")

    @simulated_only
    def test_freeing_every_other_array_strands_nothing(self):
        self.empty(1)
        memlocus._library.c.mlc_python_give_back(0)
        room = driver.free_and_total()[0]
        waits = driver.library.mlc_sim_context_waits()
        arrays = [self.empty(16 * MIB) for _ in range(room * 7 // 10 // (16 * MIB))]
        self.assertEqual(driver.library.mlc_sim_context_waits(), waits)
        del arrays[::2]
        self.empty(room - len(arrays) * 16 * MIB - 64 * MIB)

    def test_a_small_array_does_not_keep_the_memory_of_a_large_one(self):
        self.empty(1024 * MIB)
        self.framework.empty_cache()
        small = self.empty(self.small_size)
        self.framework.empty_cache()
        self.assertLessEqual(memlocus.pool_usage(0).reserved, len(small) + self.spare)

    def test_a_growing_array_leaves_little_behind(self):
        for size in range(100, 300, 18):
            self.empty(size * MIB)
            self.framework.empty_cache()
            self.assertLessEqual(memlocus.pool_usage(0).reserved, self.spare)

    def test_an_allocation_waits_for_no_kernel(self):
        self.empty(40 * MIB)
        self.framework.empty_cache()
        with driver.held_up(driver.nonblocking_stream()):
            arrays = in_another_thread(lambda: [self.empty(n * MIB) for n in (40, 100)]).result(60)
        self.assertEqual(memlocus.pool_usage(0).used, sum(map(len, arrays)))

    def test_a_block_is_not_handed_on_while_any_stream_is_busy(self):
        neighbour, array = self.empty(12 * MIB), self.empty(12 * MIB)
        stream = driver.nonblocking_stream()
        with driver.held_up(stream):
            del array
            emptying = in_another_thread(self.framework.empty_cache)
            self.assertFalse(wait([emptying], timeout=0.3).done)
            self.assertEqual(memlocus.pool_usage(0).used, 24 * MIB)
        emptying.result()
        self.assertEqual(memlocus.pool_usage(0).used, len(neighbour))

    def test_a_registration_holds_its_array(self):
        with memlocus.register(self.empty(12 * MIB)[MIB:], name="halo") as registration:
            gc.collect()
            self.framework.empty_cache()
            self.assertEqual(memlocus.pool_usage(0).used, 12 * MIB)
            self.assertEqual(registration.region.length, 11 * MIB)
            self.assertFalse(registration.expired)


class CuPy(Promises, unittest.TestCase):
    name = "cupy"

    def test_its_limit_holds(self):
        pool = self.framework.cupy.get_default_memory_pool()
        self.addCleanup(pool.set_limit, size=0)
        pool.set_limit(size=8 * MIB)
        self.assertRaises(self.framework.out_of_memory, self.empty, 9 * MIB)

    def test_a_stream_does_not_get_the_block_of_another(self):
        with self.framework.cupy.cuda.Stream(non_blocking=True):
            address = address_of(self.empty(MIB))
            with self.framework.cupy.cuda.Stream(non_blocking=True):
                self.assertNotEqual(address_of(self.empty(MIB)), address)

    def test_a_free_during_a_capture_is_made_when_the_cache_is_next_emptied(self):
        self.empty(12 * MIB)
        with driver.capturing(driver.nonblocking_stream()):
            self.framework.empty_cache()
            self.assertEqual(memlocus.pool_usage(0).used, 12 * MIB)
        self.framework.empty_cache()
        self.assertEqual(memlocus.pool_usage(0).reserved, 0)

    def test_use_pool_replaces_another_allocator(self):
        self.framework.cupy.cuda.set_allocator(None)
        memlocus.use_pool("cupy")
        self.assertEqual(len(self.empty(MIB)), memlocus.pool_usage(0).used)

    def test_dlpack_finds_the_same_memory(self):
        array = self.empty(MIB)[100:]
        self.assertEqual(memlocus.query(memlocus._dlpack.export(array)), memlocus.query(array))


class Numba(Promises, unittest.TestCase):
    name, spare = "numba", 256 * MIB

    @unittest.skipIf(driver.ON_GPU, "Numba counts the memory of other processes too")
    def test_its_statistics_follow_its_arrays(self):
        super().test_its_statistics_follow_its_arrays()

    def test_a_loop_of_arrays_meets_the_same_slabs(self):
        def slabs():
            return {memlocus.query(self.empty(4 * MIB)).id for _ in range(50)}

        self.assertLessEqual(len(slabs() | slabs()), 24)  # Numba frees ten at a time

    def test_defer_cleanup_holds_frees(self):
        with self.framework.cuda.defer_cleanup():
            for _ in range(20):
                self.empty(MIB)
            self.assertEqual(memlocus.pool_usage(0).used, 20 * MIB)

    def test_an_ipc_handle_needs_no_offset(self):
        arrays = self.empty(MIB // 2), self.empty(MIB // 2)
        self.assertEqual([array.get_ipc_handle()._ipc_handle.offset for array in arrays], [0, 0])


def first_bytes(tensors, results):
    results.put([int(tensor[:1].cpu()) for tensor in tensors])
    tensors.clear()


class Torch(Promises, unittest.TestCase):
    name = "torch"
    small_size = 20 * MIB  # PyTorch takes this much for a smaller array too

    def test_record_stream_holds_a_block_until_that_stream_has_passed(self):
        tensor, side = self.empty(12 * MIB), self.framework.torch.cuda.Stream()
        address = address_of(tensor)
        with driver.held_up(side.cuda_stream):
            tensor.record_stream(side)
            del tensor
            successor = self.empty(12 * MIB)
            self.assertNotEqual(address_of(successor), address)
        side.synchronize()
        self.assertEqual(address_of(self.empty(12 * MIB)), address)

    def test_another_process_finds_each_shared_tensor(self):
        tensors = [self.framework.upload(numpy.full(12 * MIB, value, "u1")) for value in (1, 2)]
        processes = multiprocessing.get_context("spawn")
        results = processes.Queue()
        child = processes.Process(target=first_bytes, args=(tensors, results))
        child.start()
        self.addCleanup(self.framework.torch.cuda.ipc_collect)
        self.addCleanup(child.join)
        self.assertEqual(results.get(timeout=100), [1, 2])

    def test_every_tensor_is_located(self):
        torch = self.framework.torch
        for device, kind in ("cuda", "device"), ("cpu", "host"):
            for dtype in torch.float32, torch.bfloat16, torch.float8_e4m3fn:
                tensor = torch.empty(10, 10, dtype=dtype, device=device, requires_grad=True)
                with memlocus.register(tensor, kind=kind) as registration:
                    expected = memlocus.Region("", tensor.data_ptr(), tensor.nbytes)
                    self.assertEqual(registration.region, expected)
        self.assertEqual(memlocus.kind(torch.empty(10, dtype=torch.complex64).conj()), "host")

    def test_a_resize_under_a_registration_is_noticed(self):
        tensor = self.framework.torch.empty(10)
        with self.assertWarnsRegex(RuntimeWarning, "moved"), memlocus.register(tensor):
            tensor.resize_(MIB)


class LateStart:
    def test_a_late_use_pool_leaves_older_arrays_alone(self):
        framework = frameworks.load(self.name)
        older = framework.upload(numpy.arange(3 * MIB, dtype="u4"))
        self.before_use_pool(framework)
        memlocus.use_pool(self.name)
        newer = framework.empty(14 * MIB)
        gc.collect()
        self.assertTrue((framework.download(older) == numpy.arange(3 * MIB)).all())
        address = address_of(older)
        del older
        framework.empty_cache()
        self.assertEqual(memlocus.kind(address), "host")
        self.assertEqual(memlocus.pool_usage(0).used, len(newer))
        self.afterwards(framework)

    def before_use_pool(self, framework):
        pass

    def afterwards(self, framework):
        pass


class LateCuPy(LateStart, unittest.TestCase):
    name = "cupy"

    def before_use_pool(self, framework):
        framework.cupy.get_default_memory_pool().set_limit(size=99 * MIB)

    def afterwards(self, framework):
        self.assertEqual(framework.cupy.get_default_memory_pool().get_limit(), 99 * MIB)


class LateNumba(LateStart, unittest.TestCase):
    name = "numba"

    def afterwards(self, framework):
        framework.cuda.close()
        self.assertEqual(memlocus.pool_usage(0).reserved, 0)


class LateTorch(LateStart, unittest.TestCase):
    name = "torch"

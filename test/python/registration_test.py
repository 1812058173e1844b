"""register, with nothing but the standard library."""

import copy
import gc
import mmap
import unittest
import warnings
import weakref

import driver
import memlocus
from driver import MIB, DeviceArray


class Registrations(unittest.TestCase):
    def setUp(self):
        driver.enter()
        self.address = driver.get("cuMemAlloc_v2", 4 * MIB)
        self.array = DeviceArray(self.address, (MIB,))
        warnings.simplefilter("error")

    def region(self):
        return memlocus.query(self.address).region

    def test_a_region_lasts_for_its_block_and_regions_nest(self):
        with memlocus.register(self.address, 4 * MIB, name="pool", kind="device") as outer:
            with memlocus.register(self.array, name='<"é">'):
                self.assertEqual(self.region(), memlocus.Region('<"é">', self.address, MIB))
            self.assertEqual(self.region(), outer.region)
            self.assertFalse(outer.expired)
        self.assertIsNone(self.region())
        self.assertTrue(outer.expired)
        outer.close()

    def test_an_exception_ends_the_region_too(self):
        with self.assertRaises(KeyError), memlocus.register(self.array):
            raise KeyError
        self.assertIsNone(self.region())

    def test_the_array_lives_until_the_region_has_gone(self):
        at_its_end = []
        weakref.finalize(self.array, lambda: at_its_end.append(self.region()))
        with memlocus.register(self.array):
            del self.array
            gc.collect()
            self.assertEqual(at_its_end, [])
        self.assertEqual(at_its_end, [None])

    def test_a_forgotten_registration_ends_before_its_array_and_warns(self):
        at_its_end = []
        weakref.finalize(self.array, lambda: at_its_end.append(self.region()))
        cycle = [memlocus.register(self.array, name="halo")]
        cycle.append(cycle)
        with self.assertWarnsRegex(ResourceWarning, "'halo' of 1048576 bytes .* never closed"):
            del self.array, cycle
            gc.collect()
        self.assertEqual(at_its_end, [None])

    def test_a_registered_buffer_cannot_be_resized_or_closed(self):
        data, mapping = bytearray(100), mmap.mmap(-1, 100)
        view = memoryview(data)
        with memlocus.register(view), memlocus.register(mapping):
            view.release()
            self.assertRaises(BufferError, data.extend, bytes(MIB))
            self.assertRaises(BufferError, mapping.close)
        data.extend(bytes(MIB))
        mapping.close()

    def test_memory_that_is_freed_under_it_is_noticed(self):
        registration = memlocus.register(self.address, MIB, name="halo")
        driver.call("cuMemFree_v2", self.address)
        self.assertTrue(registration.expired)
        with self.assertWarnsRegex(RuntimeWarning, "'halo' was freed or moved"):
            registration.close()

    def test_an_array_that_moves_is_noticed(self):
        with self.assertWarnsRegex(RuntimeWarning, "moved"), memlocus.register(self.array) as held:
            self.array.__cuda_array_interface__["data"] = (self.address + MIB, False)
            self.assertTrue(held.expired)
        self.assertIsNone(self.region())

    def test_host_memory_is_pinned_only_on_request(self):
        buffer = mmap.mmap(-1, MIB)
        with memlocus.register(buffer):
            self.assertEqual(memlocus.kind(buffer), "host")
        with memlocus.register(buffer, pin=True):
            self.assertEqual(memlocus.kind(buffer), "pinned")
        self.assertEqual(memlocus.kind(buffer), "host")

    def test_a_registration_has_one_owner(self):
        with memlocus.register(self.array) as registration:
            self.assertRaisesRegex(TypeError, "cannot be copied", copy.copy, registration)

    def test_a_refusal_names_its_cause_and_changes_nothing(self):
        beyond = self.address + 2 * MIB
        with memlocus.register(beyond, MIB):
            for arguments, options, error, cause in (
                ([self.address], {}, TypeError, "needs a length"),
                ([self.address, 0], {}, memlocus.Error, "the range is empty"),
                ([self.address, 2 * MIB + 1], {}, memlocus.Error, "partly overlaps"),
                ([self.array], {"kind": "pinned"}, memlocus.Error, "of another kind"),
                ([self.array], {"kind": "unknown"}, ValueError, "'managed', not 'unknown'"),
                ([self.array], {"name": "é" * 32}, ValueError, "at most 63 bytes"),
                ([self.array], {"name": "a\0b"}, ValueError, "no NUL"),
                ([self.array], {"name": b"halo"}, TypeError, "must be a str"),
            ):
                with self.subTest(cause), self.assertRaisesRegex(error, cause):
                    memlocus.register(*arguments, **options)
                self.assertIsNone(self.region())

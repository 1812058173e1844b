"""Every protocol finds the bytes that NumPy says an array has."""

import gc
import random
import unittest
import weakref

import memlocus
import numpy
from driver import DeviceArray

byte_bounds = getattr(numpy.lib, "array_utils", numpy).byte_bounds


class DLPack:
    def __init__(self, array):
        self.export, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.export(**options)


class OldDLPack(DLPack):
    def __dlpack__(self, stream=None):
        return self.export(stream=stream)


def as_device_array(array):
    return DeviceArray(array.ctypes.data, array.shape, array.dtype.str, array.strides)


def bounds(x):
    with memlocus.register(x) as registration:
        return registration.region.base, registration.region.base + registration.region.length


def random_view(dice):
    shape = [dice.randint(1, 6) for _ in range(dice.randint(0, 4))]
    array = numpy.zeros(shape, dice.choice(["u1", "i2", "f4", "c16"]), dice.choice("CF"))
    steps = (slice(dice.randrange(size), None, dice.choice([1, 2, -1, -3])) for size in shape)
    return array[(*steps, ...)].transpose(dice.sample(range(len(shape)), len(shape)))


class Protocols(unittest.TestCase):
    def test_random_views_have_their_bounds_by_every_protocol(self):
        dice = random.Random(1)
        for _ in range(500):
            view = random_view(dice)
            for form in numpy.asarray, as_device_array, DLPack, OldDLPack, numpy.ndarray.__dlpack__:
                self.assertEqual(bounds(form(view)), byte_bounds(view), (form, view.strides))

    def test_unusual_arrays_have_their_bounds(self):
        repeated = numpy.broadcast_to(numpy.zeros(3), (1000, 3))
        for array in repeated, *(numpy.zeros(5, t) for t in ("M8[ns]", "U3", "i1,f8", "U2,m8[s]")):
            self.assertEqual(bounds(array), byte_bounds(array), array.dtype)
            self.assertEqual(bounds(as_device_array(array)), byte_bounds(array), array.dtype)

    def test_a_numpy_integer_is_an_address_but_an_array_of_one_is_not(self):
        array = numpy.array(1, numpy.uint64)
        with memlocus.register(array, name="scalar"):
            self.assertEqual(memlocus.query(numpy.uint64(array.ctypes.data)).region.name, "scalar")

    def test_a_capsule_is_held_while_registered_and_left_unused(self):
        array = numpy.arange(5)
        alive, capsule = weakref.ref(array), array.__dlpack__()
        with memlocus.register(capsule):
            del array, capsule
            gc.collect()
            self.assertIsNotNone(alive())
        self.assertIsNone(alive())

    def test_a_forced_resize_is_noticed(self):
        array = numpy.zeros(10)
        with self.assertWarnsRegex(RuntimeWarning, "moved"), memlocus.register(array):
            array.resize(1 << 20, refcheck=False)

    def test_a_used_capsule_is_refused(self):
        producer = DLPack(numpy.arange(5))
        capsule = producer.__dlpack__()
        producer.export = lambda **options: capsule
        self.assertEqual(memlocus.kind(capsule), "host")
        self.assertEqual(list(numpy.from_dlpack(producer)), [0, 1, 2, 3, 4])
        self.assertRaisesRegex(TypeError, "used_dltensor", memlocus.kind, capsule)

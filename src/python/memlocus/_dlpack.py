"""Reads a DLPack capsule without consuming it, so that the capsule goes on holding its memory."""

from __future__ import annotations

import ctypes
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import Any

from ._layout import Layout

_DEVICES_WITH_STREAMS = (2, 13)  # CUDA's device and managed memory
_NO_SYNCHRONISATION = -1
_IS_COPIED = 1 << 1


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_size_t),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),  # in elements; null if there are no gaps
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own: those on ctypes.pythonapi are shared with the whole process.
_name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_capsule(x: object) -> bool:
    return type(x).__name__ == "PyCapsule"


def export(array: Any) -> object:
    """We read no element, so the producer is told to wait for no stream."""
    has_streams = array.__dlpack_device__()[0] in _DEVICES_WITH_STREAMS
    stream = _NO_SYNCHRONISATION if has_streams else None
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # it is older than DLPack 1.0
        return array.__dlpack__(stream=stream)


def layout_of(capsule: object) -> Layout:
    name = _name_of(capsule)
    if name == b"dltensor":
        tensor = _Tensor.from_address(_pointer_in(capsule, name))
    elif name == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(_pointer_in(capsule, name))
        if versioned.major != 1:
            raise ValueError(f"its version is {versioned.major}, not 1")
        if versioned.flags & _IS_COPIED:
            raise ValueError("it gave a copy")
        tensor = versioned.tensor
    else:
        raise ValueError(f"the capsule is named {name!r}, so it holds no unused tensor")

    bits = tensor.bits * tensor.lanes
    if bits % 8:
        raise ValueError(f"its elements have {bits} bits, which is no whole number of bytes")
    item = bits // 8
    strides = [item * step for step in tensor.strides[: tensor.ndim]] if tensor.strides else None
    return Layout(tensor.data + tensor.byte_offset, item, tensor.shape[: tensor.ndim], strides)

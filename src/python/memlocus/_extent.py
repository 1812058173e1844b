"""Finds the bytes that an address, a buffer or an array stands for. Nothing is read or copied."""

from __future__ import annotations

import ctypes
import numbers
import operator
import re
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_ssize_t, c_void_p, py_object
from typing import Any, NamedTuple

from . import _dlpack
from ._layout import Layout

_ADDRESSES = 1 << 64
_POINTERS = (c_void_p, ctypes.c_char_p, ctypes.c_wchar_p, ctypes._Pointer)


class Extent(NamedTuple):
    """While this lives, so does the memory, as far as its protocol can promise."""

    start: int
    length: int
    array: object = None  # can be located again; None for an address
    export: object = None  # a memoryview or a capsule

    def __str__(self) -> str:
        return f"{self.length} bytes at {self.start:#x}"


class _Buffer(ctypes.Structure):
    """Py_buffer."""

    _fields_ = (
        ("buf", c_size_t),
        ("obj", c_void_p),
        ("sizes", c_ssize_t * 2),
        ("flags", c_int * 2),
        ("pointers", c_void_p * 5),
    )


_STRIDED_READ_ONLY = 0x18
_get_buffer = ctypes.PYFUNCTYPE(c_int, py_object, ctypes.POINTER(_Buffer), c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release_buffer = ctypes.PYFUNCTYPE(None, ctypes.POINTER(_Buffer))(
    ("PyBuffer_Release", ctypes.pythonapi)
)

# Each of these returns None if `x` lacks its protocol.


def _by_interface(x: object, attribute: str) -> Extent | None:
    interface = getattr(x, attribute, None)
    if interface is None:
        return None
    item = re.fullmatch(r"[<>|=]([A-Za-z])(\d+)(\[.*\])?", interface["typestr"])
    if not item or not isinstance(interface["data"], tuple):
        raise ValueError("it gives no address, or no size of an element")
    size = int(item[2]) * (4 if item[1] == "U" else 1)
    first = int(interface["data"][0] or 0)
    return Extent(*Layout(first, size, interface["shape"], interface.get("strides")).bounds(), x)


def _by_buffer(x: Any) -> Extent | None:
    try:
        view = memoryview(x)  # keeps its exporter from resizing or closing
    except TypeError:
        return None
    buffer = _Buffer()
    _get_buffer(view, buffer, _STRIDED_READ_ONLY)
    first = buffer.buf
    _release_buffer(buffer)
    layout = Layout(first, view.itemsize, view.shape or (), view.strides)
    return Extent(*layout.bounds(), view if isinstance(x, memoryview) else x, view)


def _by_dlpack(x: object) -> Extent | None:
    if not _dlpack.is_capsule(x) and not hasattr(x, "__dlpack__"):
        return None
    capsule = x if _dlpack.is_capsule(x) else _dlpack.export(x)
    return Extent(*_dlpack.layout_of(capsule).bounds(), x, capsule)


def _by_data_ptr(x: Any) -> Extent | None:
    """PyTorch exports no tensor that needs a gradient, among others."""
    if not hasattr(x, "data_ptr"):
        return None
    size = x.element_size()
    strides = [size * step for step in x.stride()]
    return Extent(*Layout(x.data_ptr(), size, x.shape, strides).bounds(), x)


_PROTOCOLS: dict[str, Callable[[Any], Extent | None]] = {
    "__cuda_array_interface__": lambda x: _by_interface(x, "__cuda_array_interface__"),
    "the buffer protocol": _by_buffer,
    "DLPack": _by_dlpack,
    "__array_interface__": lambda x: _by_interface(x, "__array_interface__"),
    "data_ptr": _by_data_ptr,
}


def _of_array(x: Any) -> Extent:
    failures = []
    for name, protocol in _PROTOCOLS.items():
        try:
            extent = protocol(x)
        except Exception as error:  # noqa: BLE001 - another protocol may support its element type
            failures.append(f"by {name}, {error}")
        else:
            if extent is not None:
                return extent
    why = "; ".join(failures) or "it is no address or buffer, and has no array interface or DLPack"
    raise TypeError(f"cannot find the memory of an object of type {type(x).__name__}: {why}")


def is_address(x: object) -> bool:
    return isinstance(x, (numbers.Integral, *_POINTERS)) and not isinstance(x, bool)


def locate(x: Any, length: int | None = None) -> Extent:
    """An address without a length stands for one byte."""
    if is_address(x):
        start = ctypes.cast(x, c_void_p).value or 0 if isinstance(x, _POINTERS) else int(x)
        extent = Extent(start, 1 if length is None else operator.index(length))
    elif length is None:
        extent = _of_array(x)
    else:
        raise TypeError("only an address takes a length; slice an array to name a part of it")
    # ctypes would silently cut off what does not fit.
    if not (0 <= extent.start < _ADDRESSES and 0 <= extent.length < _ADDRESSES):
        raise ValueError(f"{extent} is not a range of memory")
    return extent

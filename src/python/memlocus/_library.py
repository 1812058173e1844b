"""The parts of memlocus.h and of native/exports.hpp that the package uses."""

from __future__ import annotations

import ctypes
import operator
import os
from ctypes import POINTER, c_char, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, ClassVar

OK = 0
ERR_RANGE_SPANS = 10
ERR_NO_CONTEXT = 16
HOOKS_BISTRO = 1 << 0
MAX_PATHS = 16
MAX_REGION_NAME = 63
PEER_HAS_DEVICE = 1 << 0
PEER_SAME_FABRIC = 1 << 1
REGION_PIN = 1 << 0


class Error(RuntimeError):
    """memlocus has refused a call, or cannot answer it. The message says why."""

    __module__ = "memlocus"


class Sized(ctypes.Structure):
    _fields_: ClassVar[Any] = (("struct_size", c_size_t),)

    def __init__(self, **fields: object) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class Info(Sized):
    _fields_ = (
        ("kind", c_int),
        ("device", c_int),
        ("base", c_size_t),
        ("length", c_size_t),
        ("id", c_uint64),
        ("origin", c_int),
        ("capabilities", c_uint32),
        ("context", c_void_p),
        ("offset", c_size_t),
        ("region", c_uint64),
        ("region_base", c_size_t),
        ("region_length", c_size_t),
    )


class RegionAttr(Sized):
    _fields_ = (("name", c_char_p), ("kind", c_int), ("flags", c_uint32))


class RegionInfo(Sized):
    _fields_ = (
        ("base", c_size_t),
        ("length", c_size_t),
        ("parent", c_uint64),
        ("kind", c_int),
        ("expired", c_int),
        ("name", c_char * (MAX_REGION_NAME + 1)),
    )


class Peer(Sized):
    _fields_ = (("locality", c_int), ("flags", c_uint32), ("device", c_int))


class Route(Sized):
    _fields_ = (("count", c_size_t), ("paths", c_int * MAX_PATHS), ("refusals", c_int * MAX_PATHS))


class State(Sized):
    _fields_ = (
        ("mode", c_char_p),
        ("reason", c_char_p),
        ("driver_path", c_char_p),
        ("driver_version", c_int),
        ("hooks", c_uint32),
    )


# A handle is a struct of one uint64_t, which both supported ABIs pass as they pass that integer.
_SIGNATURES: dict[str, tuple[type | None, ...]] = {
    "mlc_init": (c_int,),
    "mlc_state_get": (c_int, POINTER(State)),
    "mlc_status_string": (c_char_p, c_int),
    "mlc_kind_string": (c_char_p, c_int),
    "mlc_origin_string": (c_char_p, c_int),
    "mlc_path_string": (c_char_p, c_int),
    "mlc_refusal_reason": (c_char_p, c_int),
    "mlc_refusal_cure": (c_char_p, c_int),
    "mlc_query": (c_int, c_void_p, c_size_t, POINTER(Info)),
    "mlc_route_get": (c_int, c_void_p, c_size_t, POINTER(Peer), POINTER(Route)),
    "mlc_register": (c_int, c_void_p, c_size_t, POINTER(RegionAttr), POINTER(c_uint64)),
    "mlc_deregister": (c_int, c_uint64),
    "mlc_region_get": (c_int, c_uint64, POINTER(RegionInfo)),
    "mlc_python_version": (c_char_p,),
    "mlc_python_allocate": (c_int, c_size_t, POINTER(c_void_p)),
    "mlc_python_free": (None, c_void_p, c_size_t),
    "mlc_python_give_back": (None, c_int),
    "mlc_python_usage": (None, c_int, POINTER(c_size_t), POINTER(c_size_t)),
    "mlc_python_attach_torch": (c_char_p,),
}


def _load() -> ctypes.CDLL:
    """The native half needs libmemlocus.so.0, so it gets the copy that the process has already.

    Failing that, its run path leads to the copy that was installed with it.
    """
    path = os.path.join(os.path.dirname(os.path.realpath(__file__)), "libmemlocus-python.so")
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(f"memlocus cannot load its library: {error}", path=path) from None
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def check(status: int, action: str) -> None:
    if status != OK:
        raise Error(f"cannot {action}: {c.mlc_status_string(status).decode()}")


def device_ordinal(device: int) -> int:
    """ctypes would silently cut off a number that is too large."""
    ordinal = operator.index(device)
    if not 0 <= ordinal < 1 << 31:
        raise ValueError(f"there is no device {device}")
    return ordinal


c = _load()
check(c.mlc_init(), "start memlocus")
VERSION: str = c.mlc_python_version().decode()

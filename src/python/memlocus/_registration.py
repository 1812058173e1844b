from __future__ import annotations

import ctypes
import warnings
import weakref
from typing import TYPE_CHECKING, NoReturn, get_args

from . import _library
from ._extent import Extent, is_address, locate
from ._library import c, check
from ._lookups import Kind, Region, number_of

if TYPE_CHECKING:
    from typing_extensions import Self


def _has_expired(handle: int, extent: Extent) -> bool:
    info = _library.RegionInfo()
    if c.mlc_region_get(handle, info) != _library.OK or info.expired:
        return True
    if extent.array is None:
        return False
    try:
        now = locate(extent.array)
    except TypeError:
        return True
    return (now.start, now.length) != (extent.start, extent.length)


def _end_forgotten(handle: int, extent: Extent, name: str) -> None:
    """`extent` holds the array until the region has gone."""
    c.mlc_deregister(handle)
    warnings.warn(f"the registration {name!r} of {extent} was never closed", ResourceWarning)


class Registration:
    """What `register` returns. It keeps its array alive until it is closed."""

    def __init__(self, handle: int, extent: Extent, name: str) -> None:
        self._region = Region(name, extent.start, extent.length)
        self._open = weakref.finalize(self, _end_forgotten, handle, extent, name)
        self._open.atexit = False  # type: ignore[misc, unused-ignore]

    @property
    def region(self) -> Region:
        return self._region

    @property
    def expired(self) -> bool:
        """Whether it is closed, its CUDA memory has been freed, or its array has moved."""
        held = self._open.peek()
        return held is None or _has_expired(*held[2][:2])

    def close(self) -> None:
        """Deregisters, then lets go of the array. Warns if the registration had expired."""
        held = self._open.detach()
        if held is None:
            return
        handle, extent, name = held[2]
        expired = _has_expired(handle, extent)
        check(c.mlc_deregister(handle), f"deregister {extent}")
        if expired:
            message = f"the memory registered as {name!r} was freed or moved before its close"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a registration cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<{'open' if self._open.alive else 'closed'} registration of {self._region}>"


def register(
    x: object,
    length: int | None = None,
    *,
    name: str = "",
    kind: Kind | None = None,
    pin: bool = False,
) -> Registration:
    """Makes a region of an array, a buffer, or `length` bytes at an address.

    Queries and reports then name it. If `kind` is given, the driver must agree with it. `pin` pins
    host memory, in the current CUDA context, until the registration is closed.
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    attr = _library.RegionAttr(name=name.encode(), flags=_library.REGION_PIN if pin else 0)
    if "\0" in name or len(attr.name) > _library.MAX_REGION_NAME:
        raise ValueError(f"name must have at most {_library.MAX_REGION_NAME} bytes, and no NUL")
    if kind is not None:
        attr.kind = 1 + number_of(kind, get_args(Kind)[1:], "kind")  # all but "unknown"
    if length is None and is_address(x):
        raise TypeError("an address needs a length to be registered")

    extent, handle = locate(x, length), ctypes.c_uint64()
    check(c.mlc_register(extent.start, extent.length, attr, handle), f"register {extent}")
    return Registration(handle.value, extent, name)

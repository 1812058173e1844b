from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, cast, get_args

from . import _library
from ._extent import locate
from ._library import c, check, device_ordinal

# Each in the order of its values in memlocus.h.
Kind = Literal["unknown", "host", "pinned", "device", "managed"]
Peer = Literal["this-process", "this-node", "remote"]
_CAPABILITIES = ("cacheable", "legacy-ipc", "rdma", "handle-fd", "handle-fabric", "decompress")


@dataclass(frozen=True)
class Region:
    """A registered range."""

    name: str
    base: int
    length: int


@dataclass(frozen=True)
class Info:
    """The driver's allocation under some memory. Host memory has none, and its numbers are 0."""

    kind: Kind
    device: int | None
    base: int
    length: int
    offset: int  # of the memory from base
    id: int  # never reused within the process
    origin: str
    capabilities: frozenset[str]
    spans: bool  # the memory goes on into further allocations of the same kind
    region: Region | None  # the innermost one that holds all of the memory


@dataclass(frozen=True)
class Refusal:
    reason: str
    cure: str  # empty where nothing would help


@dataclass(frozen=True)
class Route:
    paths: tuple[str, ...]  # those that can be used, best first; never empty
    refusals: Mapping[str, Refusal]  # all the others


def number_of(name: str, choices: tuple[str, ...], what: str) -> int:
    if name not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {name!r}")
    return choices.index(name)


def _kind_in(info: _library.Info) -> Kind:
    return cast(Kind, c.mlc_kind_string(info.kind).decode())


def _region_in(info: _library.Info) -> Region | None:
    region = _library.RegionInfo()
    if not info.region or c.mlc_region_get(info.region, region) != _library.OK:
        return None
    return Region(region.name.decode(errors="replace"), region.base, region.length)


def kind(x: object, length: int | None = None) -> Kind:
    """The kind of memory of an array, a buffer, or `length` bytes at an address.

    It is "unknown" if the range holds more than one kind, or the driver cannot answer.
    """
    extent, info = locate(x, length), _library.Info()
    c.mlc_query(extent.start, extent.length, info)
    return _kind_in(info)


def query(x: object, length: int | None = None) -> Info:
    """Describes the allocation under `x`. Raises Error where `kind` would say "unknown"."""
    extent, info = locate(x, length), _library.Info()
    status = c.mlc_query(extent.start, extent.length, info)
    if status != _library.ERR_RANGE_SPANS:
        check(status, f"describe {extent}")
    return Info(
        kind=_kind_in(info),
        device=info.device if info.device >= 0 else None,
        base=info.base,
        length=info.length,
        offset=info.offset,
        id=info.id,
        origin=c.mlc_origin_string(info.origin).decode(),
        capabilities=frozenset(
            name for bit, name in enumerate(_CAPABILITIES) if info.capabilities >> bit & 1
        ),
        spans=status == _library.ERR_RANGE_SPANS,
        region=_region_in(info),
    )


def route(
    x: object,
    length: int | None = None,
    *,
    peer: Peer = "this-node",
    device: int | None = None,
    same_fabric: bool = False,
) -> Route:
    """How `x` can travel to a peer, and why it cannot take the other paths.

    `device` is the GPU that the peer works on, by its ordinal in this process. `same_fabric` says
    that a remote peer is in this node's NVLink domain.
    """
    whom = _library.Peer(locality=number_of(peer, get_args(Peer), "peer"))
    if device is not None:
        whom.device = device_ordinal(device)
        whom.flags |= _library.PEER_HAS_DEVICE
    if same_fabric:
        whom.flags |= _library.PEER_SAME_FABRIC
    extent, found = locate(x, length), _library.Route()
    check(c.mlc_route_get(extent.start, extent.length, whom, found), f"find a route for {extent}")
    return Route(
        paths=tuple(c.mlc_path_string(path).decode() for path in found.paths[: found.count]),
        refusals={
            c.mlc_path_string(path).decode(): Refusal(
                c.mlc_refusal_reason(why).decode(), c.mlc_refusal_cure(why).decode()
            )
            for path, why in enumerate(found.refusals)
            if why
        },
    )

"""What kind of memory an array is, how it can reach another process, and a pool for frameworks.

Importing this package starts memlocus in the process. That does not initialise CUDA.
"""

from ._library import VERSION as _VERSION
from ._library import Error
from ._lookups import Info, Kind, Peer, Refusal, Region, Route, kind, query, route
from ._pool import Framework, PoolUsage, pool_usage, use_pool
from ._registration import Registration, register

__version__: str = _VERSION

__all__ = [
    "Error",
    "Framework",
    "Info",
    "Kind",
    "Peer",
    "PoolUsage",
    "Refusal",
    "Region",
    "Registration",
    "Route",
    "kind",
    "pool_usage",
    "query",
    "register",
    "route",
    "use_pool",
]

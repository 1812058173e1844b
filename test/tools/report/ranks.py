"""Writes the reports of a made-up job, for the suite `merge` and for timing `memlocus report`.

Usage: ranks.py DIRECTORY RANKS [NAME]

Each rank has 16 sites of 8 frames and 128 samples of memory. Rank 5 stages 100 times as much as
the others, and rank 2 alone sends small copies. NAME goes wherever a user's text can.
"""

import json
import sys
from pathlib import Path

MIB = 1 << 20
OLD = json.loads((Path(__file__).parents[2] / "compatibility/0.1/rank0.json").read_text())


def paths(ipc, host):
    sizes = {"ipc": ipc, "host": host, "bounce": 0, "unseen": 0}
    return {path: {"bytes": size, "copies": size // MIB} for path, size in sizes.items()}


def site(number, name):
    frame = {"object": f"/nowhere/{name}", "build_id": "ab" * 20, "symbol": name}
    return {"frames": [{**frame, "offset": hex(4096 * number + 16 * i)} for i in range(1, 9)]}


def finding(code, cost, where, name):
    words = {key: f"{key} {name}" for key in ("summary", "evidence", "cause", "cure")}
    return {"code": code, "cost_seconds": cost, "site": where, **words}


def report(rank, name, sites):
    weight = 100 if rank == 5 else 1
    findings = [finding("staged", weight, sites[0], name), finding("staged", 0.5, sites[1], name)]
    if rank == 2:
        findings.insert(0, finding("small-copies", 50, sites[0], name))
    return {
        **OLD,
        "process": 1000 + rank,
        "rank": rank,
        "host": f"{name}{rank // 4}",
        "command": name,
        "ended": {"how": "signal", "signal": 15} if rank == 3 else {"how": "exit"},
        "transfers": {
            "by_path": paths(64 * MIB, weight * MIB),
            "by_site": [
                {"site": it, "by_path": paths(4 * MIB, weight * MIB if it is sites[0] else 0)}
                for it in sites
            ],
            "by_region": {name: paths(MIB, 0)},
        },
        "memory_over_time": [[i * (1 + rank % 8) / 8, i * weight * MIB] for i in range(128)],
        "findings": findings,
    }


def main(directory, ranks, name="app"):
    Path(directory).mkdir()
    sites = [site(number, name) for number in range(16)]
    for rank in range(int(ranks)):
        path = Path(directory, f"memlocus.rank{rank}.{1000 + rank}.json")
        path.write_text(json.dumps(report(rank, name, sites)) + "\n")


main(*sys.argv[1:])

"""Usage: claims.py NAME EXPRESSION...

Fails unless each expression is true of the reports NAME.0 and NAME.1. A GPU host may lack jq.
"""

import json
import sys
from pathlib import Path

ranks = [json.loads(Path(f"{sys.argv[1]}.{rank}").read_text()) for rank in (0, 1)]


def at(row, function):
    return any(frame["symbol"] == function for frame in row.get("site", {}).get("frames", []))


def moved(function, *paths, by=(0, 1)):
    rows = [row for rank in by for row in ranks[rank]["transfers"]["by_site"] if at(row, function)]
    return sum(row["by_path"][path]["bytes"] for row in rows for path in paths)


def found(function):
    return [one for rank in ranks for one in rank["findings"] if at(one, function)]


def says(function, code, cure):
    return found(function) and all(f["code"] == code and cure in f["cure"] for f in found(function))


untrue = [claim for claim in sys.argv[2:] if not eval(claim)]
if untrue:
    for rank in ranks:
        for row in rank["findings"] + rank["transfers"]["by_site"]:
            frames = row.pop("site", {}).get("frames", [])
            print(rank["rank"], [frame["symbol"] for frame in frames if frame["symbol"]][:3], row)
    sys.exit(f"not true: {untrue}")

"""Usage: claims.py NAME EXPRESSION...

Fails unless each expression is true of the reports NAME.0 and NAME.1, and of `job`, which is
NAME.job if that exists. A GPU host may lack jq.
"""

import json
import sys
from pathlib import Path

ranks = [json.loads(Path(f"{sys.argv[1]}.{rank}").read_text()) for rank in (0, 1)]
merged = Path(f"{sys.argv[1]}.job")
job = json.loads(merged.read_text()) if merged.exists() else None


def at(row, function):
    return any(frame["symbol"] == function for frame in row.get("site", {}).get("frames", []))


def moved(function, *paths, by=(0, 1)):
    rows = [row for rank in by for row in ranks[rank]["transfers"]["by_site"] if at(row, function)]
    return sum(row["by_path"][path]["bytes"] for row in rows for path in paths)


def found(function):
    return [one for rank in ranks for one in rank["findings"] if at(one, function)]


def says(function, code, cure):
    return found(function) and all(f["code"] == code and cure in f["cure"] for f in found(function))


def codes():
    """A GPU host may refuse to pin Open MPI's memory."""
    return {one["code"] for rank in ranks for one in rank["findings"]} - {"unpinned"}


def finding(code, report=ranks[0]):
    return next(one for one in report["findings"] if one["code"] == code)


def call(name, report=ranks[0]):
    (row,) = (row for row in report["calls"] if row["name"] == name)
    return row


def sums(name, report=ranks[0]):
    return tuple(call(name, report)[key] for key in ("count", "bytes", "least_bytes", "most_bytes"))


def ways(name, report=ranks[0]):
    return {way["way"] for row in call(name, report)["by_site"] for way in row["ways"]}


def text_at(site):
    """The line that a merged report's site names. gfortran names the last of a statement."""
    lines = Path(site["file"]).read_text().splitlines()
    before, line = lines[site["line"] - 2 : site["line"]]
    return before + line if before.endswith("&") else line


def are_lines_right():
    sites = ((named["name"], row["site"]) for named in job["calls"] for row in named["by_site"])
    return all(name.lower()[4:] in text_at(site).lower() for name, site in sites)


untrue = [claim for claim in sys.argv[2:] if not eval(claim)]
if untrue:
    for rank in [*ranks, *filter(None, [job])]:
        calls = [row | {"name": it["name"]} for it in rank["calls"] for row in it["by_site"]]
        for row in rank["findings"] + rank["transfers"]["by_site"] + calls:
            site = row.pop("site", {})
            row.pop("call_site", None)
            symbols = [frame["symbol"] for frame in site.get("frames", []) if frame["symbol"]]
            print(rank.get("rank"), symbols[:3], site.get("line"), row)
    sys.exit(f"not true: {untrue}")

"""Usage: output.py SHOWN ACTUAL

Fails unless the output that a sample shows fits what its command printed.
"""

import os
import re
import sys
from pathlib import Path

STAND_INS = {"...": ".*", "4242": r"\d+", "/home/me": re.escape(os.getcwd())}


def pattern(line: str) -> str:
    if line == "...":
        return r"(?:.*\n)*?"
    pieces = re.split("(" + "|".join(map(re.escape, STAND_INS)) + ")", line)
    return "".join(STAND_INS.get(piece, re.escape(piece)) for piece in pieces) + "\n"


shown, actual = (Path(name).read_text(errors="replace") for name in sys.argv[1:])
if not re.fullmatch("".join(map(pattern, shown.splitlines())), actual):
    sys.exit(f"this output:\n{actual}does not match the sample's:\n{shown}")

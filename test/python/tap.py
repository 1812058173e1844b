"""Runs unittest's tests and prints TAP. Usage: tap.py MODULE[.CLASS]..."""

import faulthandler
import sys
import unittest


def cases_in(suite):
    for test in suite:
        yield from cases_in(test) if isinstance(test, unittest.TestSuite) else [test]


def main():
    faulthandler.enable()
    cases = list(cases_in(unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:])))
    print(f"1..{len(cases)}")
    failed = False
    for number, case in enumerate(cases, 1):
        faulthandler.dump_traceback_later(120, exit=True)
        result = case.run()
        for _, trace in result.errors + result.failures:
            print("# " + trace.replace("\n", "\n# "))
        name = case.id().rpartition(".")[2].removeprefix("test_").replace("_", " ")
        skip = f" # SKIP {result.skipped[0][1]}" if result.skipped else ""
        print("ok" if result.wasSuccessful() else "not ok", f"{number} - {name}{skip}", flush=True)
        failed |= not result.wasSuccessful()
    sys.exit(failed)


if __name__ == "__main__":
    main()

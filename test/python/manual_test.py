"""The sessions in docs/python.md print what the page shows. As a program, it runs the page's job."""

import doctest
import re
import unittest
from pathlib import Path

import frameworks

PAGE = Path(__file__).parents[2] / "docs/python.md"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)


class Manual(unittest.TestCase):
    def test_the_sessions_print_what_the_page_shows(self):
        frameworks.load("cupy")
        self.assertEqual(len(blocks("pycon")) + len(blocks("python")), len(blocks(r"\w+")))
        session = doctest.DocTestParser().get_doctest("".join(blocks("pycon")), {}, "", PAGE, 0)
        differences = []
        results = doctest.DocTestRunner().run(session, out=differences.append)
        self.assertFalse(results.failed or not results.attempted, "".join(differences))


if __name__ == "__main__":
    frameworks.load("cupy")
    (job,) = blocks("python")
    exec(job, {})  # noqa: S102

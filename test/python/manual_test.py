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
    def assert_prints(self, text, path):
        frameworks.load("cupy")
        session = doctest.DocTestParser().get_doctest(text, {}, "", path, 0)
        differences = []
        results = doctest.DocTestRunner().run(session, out=differences.append)
        self.assertFalse(results.failed or not results.attempted, "".join(differences))

    def test_the_sessions_print_what_the_page_shows(self):
        self.assertEqual(len(blocks("pycon")) + len(blocks("python")), len(blocks(r"\w+")))
        self.assert_prints("".join(blocks("pycon")), PAGE)

    def test_the_sessions_of_release_0_2_still_print_the_same(self):
        path = Path(__file__).parents[1] / "compatibility/0.2/sessions.pycon"
        self.assert_prints(path.read_text(), path)


if __name__ == "__main__":
    frameworks.load("cupy")
    (job,) = blocks("python")
    exec(job, {})  # noqa: S102

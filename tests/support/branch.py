"""A small project with one branch, for the gates that need no model."""

import shlex
import sys

from gates_app.ci_checks import judge_checks
from gates_app.replay.judge import judge_tests
from tests.support.sandbox import Sandbox

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q"
CODE = "def area(w, h):\n    return w * h\n\n\ndef label(n):\n    return f'{n} m'\n"
AREA_TEST = "\ndef test_area():\n    assert area(2, 3) == 6\n"
LABEL_TEST = "\ndef test_label():\n    assert label(4) == '4 m'\n"
TESTS = "from geo import area, label\n" + AREA_TEST + LABEL_TEST
PROJECT = {"geo.py": CODE, "tests/test_geo.py": TESTS}
NEW_CODE = CODE + "\n\ndef rim(w, h):\n    return 2 * (w + h)\n"
NEW_TEST = "import geo\n\ndef test_rim():\n    assert geo.rim(2, 3) == 10\n"
FEATURE = {"geo.py": NEW_CODE, "tests/test_rim.py": NEW_TEST}


class Branch(Sandbox):
    def make(self, changes, *trailers, base=PROJECT):
        self.commit(base)
        self.git("checkout", "-q", "-b", "work")
        for path in [path for path, content in changes.items() if content is None]:
            (self.repo / path).unlink()
        self.commit({path: content for path, content in changes.items() if content is not None})
        self.git("commit", "-q", "--amend", "-m", "\n".join(["Change\n", *trailers]))
        return self

    def judge(self, test=PYTEST, setup="", **options):
        options.setdefault("env", self.env)
        return judge_tests(self.repo, "main", "work", checks={"test": self._quick(test), "setup": setup}, **options)

    def check(self, test=PYTEST, **checks):
        return judge_checks(self.repo, "work", base="main", checks={"test": self._quick(test), **checks}, env=self.env)

    def _quick(self, test):
        return f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {test}" if "pytest" in test else test


def rules(result):
    stopping = {finding.rule for finding in result.findings if finding.stops}
    assert result.verdict == ("fail" if stopping else "pass")
    return stopping

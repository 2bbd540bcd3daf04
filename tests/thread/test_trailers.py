import pytest

from throughline_site.workspace.thread.trailers import packages_named

A, B = "Throughline-Package: A", "Throughline-Package: B"


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (f"Tax\r\n\r\n{A} \r\n", "A"),
        (f"Tax\n\nFixes #12\n{A}", "A"),
        (f"Tax\n\n{A}\n(cherry picked from commit 1234567)\n\nCo-Authored-By: Test <test@example.com>", "A"),
        (f"Both (#12)\n\n* Tax\n\n{A}\n\n* Ship\n\nBy weight.\n\n{B}\n\n---------\n\nCo-authored-by: Test", "AB"),
        (f"Tax\n\n{A}\n\nShip\n\n{B}", "AB"),
        (f"Explain\n\nEnd a message like this:\n\n    {A}", ""),
        (f"Explain\n\nEnd a message with\n{A}\n\n{B}", "B"),
        (f"Explain\n\n```\nTax\n\n{A}\n\n```\n\n{B}", "B"),
        (f"Explain\n\n````\nTax\n\n{A}\n\n````\n\n{B}", "B"),
        (f"Tax\n\n```make test``` passes.\n\n{A}", "A"),
        (f"Tax\n\n```sh\nmake test```\n\n{A}", "A"),
        (f"Explain\n\n* {A}\n> {B}", ""),
        (f"Undo\n\ncommit 1234567\nAuthor: Test\nDate:   Today\n\n    Tax\n\n    {A}", ""),
        (A, ""),
    ],
)
def test_a_trailer_counts_and_a_quoted_one_does_not(message, named):
    assert packages_named(message) == list(named)


def test_gits_own_squash_keeps_trailers_and_so_does_a_squash_of_that(box):
    box.git("switch", "-qc", "work")
    for message in (f"Tax\n\n{A}", "Explain\n\n    Throughline-Package: C", f"Ship\n\n{B}"):
        (box.repo / "a.py").write_text(message)
        box.git("add", "a.py")
        box.git("commit", "-qm", message)

    for source, target in (("work", "once"), ("once", "twice")):
        box.git("switch", "-qc", target, "main")
        box.git("merge", "-q", "--squash", source)
        box.git("commit", "-q", "--no-edit")
        assert packages_named(box.git("log", "-1", "--format=%B")) == ["B", "A"]

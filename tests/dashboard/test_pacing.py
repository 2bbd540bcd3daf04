"""The pace of renders, on a clock that the test moves."""

import pytest

from throughline_site.doors.dashboard import pacing


class Clock:
    """Other work takes `load` of whatever time passes while the renderer sleeps."""

    def __init__(self, load):
        self.load, self.now, self.rendering, self.others = load, 0.0, 0.0, 0.0

    def monotonic(self):
        return self.now

    def thread_time(self):
        return self.rendering

    def process_time(self):
        return self.rendering + self.others

    def sleep(self, seconds):
        self.now += seconds
        self.others += seconds * self.load

    def render(self, seconds):
        """It shares the interpreter, so it takes longer beside other work."""
        self.rendering += seconds
        self.now += seconds
        self.sleep(seconds * self.load)


@pytest.mark.parametrize(("load", "share"), [(0, 1), (1, pacing.LEAST_SHARE)])
@pytest.mark.parametrize("seconds", [0.01, 2])
def test_renders_get_all_of_an_idle_server_and_a_fifth_of_a_flooded_one(monkeypatch, load, share, seconds):
    monkeypatch.setattr(pacing, "time", clock := Clock(load))
    pace = pacing.Pace()

    while clock.rendering < 200:
        with pace.turn():
            clock.render(seconds)

    assert clock.rendering / clock.now == pytest.approx(share, rel=0.05)

"""The pace of renders, on a clock that the test moves."""

import threading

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


def test_quick_renders_go_first_and_a_slow_one_that_has_waited_goes_before_them(monkeypatch):
    monkeypatch.setattr(pacing, "time", clock := Clock(load=0))
    renderer, done = pacing.Renderer(), []

    def order_after(wait):
        held, began = threading.Event(), threading.Event()
        renderer.submit("held", lambda: (began.set(), held.wait()))
        began.wait()
        slow = renderer.submit("slow", lambda: (clock.render(0.02), done.append("slow")))
        clock.sleep(wait)
        quick = renderer.submit("quick", lambda: done.append("quick"))
        held.set()
        slow.result(), quick.result()
        return done[-2:]

    assert [order_after(0), order_after(0), order_after(1)] == [["slow", "quick"], ["quick", "slow"], ["slow", "quick"]]


def test_a_render_that_fails_tells_its_page_and_stops_no_other():
    renderer = pacing.Renderer()

    failed, next_one = renderer.submit("a", lambda: 1 / 0), renderer.submit("a", lambda: "shown")

    assert (type(failed.exception()), next_one.result()) == (ZeroDivisionError, "shown")

"""Opt-in: asks Anthropic for the plan's windows, the only source of the one for each model.

The endpoint is not documented. The credential is read for each request and goes to that host alone:
nothing here follows a redirect, and no error that could hold it is logged.
"""

import http.client
import json
import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from typing import Any

from filelock import FileLock, Timeout

from sessions_app import marks
from throughline_site.core import config
from throughline_site.core.files import read_json_object

logger = logging.getLogger(__name__)

PATH = "/api/oauth/usage"
EVERY_SECONDS, TIMEOUT_SECONDS = 60, 5
_WINDOWS = {"session": "five_hour", "weekly_all": "seven_day", "weekly_scoped": "seven_day"}


def connect() -> http.client.HTTPConnection:
    return http.client.HTTPSConnection("api.anthropic.com", timeout=TIMEOUT_SECONDS)


def refresh(*, wait: bool) -> None:
    """For whoever is looking at the limits. Nothing else calls it, so nothing is asked while nobody looks."""
    if config.asks_claude_for_usage() and _take_turn():
        asking = threading.Thread(target=_ask, daemon=True)
        asking.start()
        asking.join(None if wait else 0)


def _take_turn() -> bool:
    stamp = config.private_folder("locks") / "claude-usage.asked"
    with suppress(Timeout), FileLock(stamp.with_suffix(".lock"), timeout=0):
        if not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) >= EVERY_SECONDS:
            stamp.touch()
            return True
    return False


def _ask() -> None:
    try:
        token = read_json_object(config.claude_dir() / ".credentials.json")["claudeAiOauth"]["accessToken"]
        with closing(connect()) as connection:
            connection.request(
                "GET", PATH, headers={"Authorization": f"Bearer {token}", "anthropic-beta": "oauth-2025-04-20"}
            )
            answer = connection.getresponse()
            if answer.status != 200:
                return logger.warning("Claude's usage endpoint answered %s.", answer.status)
            readings = dict(_readings(json.loads(answer.read(1 << 20))))
        marks.write(marks.CLAUDE_LIMITS, marks.read(marks.CLAUDE_LIMITS) | readings)
    except Exception as error:
        logger.warning("Claude's plan limits could not be fetched (%s).", type(error).__name__)
    return None


def _readings(answer: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    windows = [
        (name, one.get("utilization"), one)
        for name, one in answer.items()
        if re.match("five_hour|seven_day", name) and one
    ]
    for limit in answer.get("limits") or ():
        name = _WINDOWS.get(limit.get("kind"), str(limit.get("kind")))
        match limit:
            case {"scope": {"model": {"display_name": str(model)}}}:
                name += f"_{model.lower()}"
            case {"kind": "weekly_scoped"}:
                name += "_scoped"
        windows.append((name, limit.get("percent"), limit))
    for name, percent, window in windows:
        if isinstance(percent, int | float):
            resets_at = datetime.fromisoformat(window["resets_at"]).timestamp() if window.get("resets_at") else None
            yield (
                re.sub(r"\W+", "_", name)[:40],
                {"used_percent": percent, "resets_at": resets_at, "read_at": time.time()},
            )

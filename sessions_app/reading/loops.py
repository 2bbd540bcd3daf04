"""A loop is one call with one result, three times within twenty calls, with no edit or prompt between."""

import re
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest as digest

from sessions_app.facts import Call, Loop
from sessions_app.reading.lines import Lenient

TIMES, WITHIN_CALLS = 3, 20
POLLING_TOOLS = frozenset({"BashOutput", "TaskOutput", "TaskList", "write_stdin", "wait", "wait_agent", "sleep"})

_NOT_COMPARED = ("description", "timeout", "yield_time_ms", "max_output_tokens")
_SLEEP = re.compile(r"\s*sleep\s+[\d.]+[smh]?\s*")
# It starts only at a number's first digit and never gives digits back, so a long row of numbers is quick.
_DURATION = re.compile(r"[0-9](?<![0-9]{2})[0-9]*+(?:\.[0-9]++|m ?[0-9.]{1,9}+)? ?(?:[mµn]?s|secs?|seconds?)\b")
_CODEX_NOISE = re.compile(
    r"(?m)^(?:Chunk ID|Wall time|Original token count)\b.*"
    r'|"(?:chunk_id|wall_time_seconds|original_token_count|duration_seconds)\\?": ?[^,}]*'
)
_CODEX_MARKS = ("Wall time", "Chunk ID", "_seconds", "chunk_id", "original_token_count")

_canonical = msgspec.json.Encoder(order="sorted").encode
_any: Lenient[Any] = Lenient(Any)


def input_digest(tool: str, arguments: dict[str, Any]) -> int:
    """0 for a call that waits, and so is meant to be repeated. Takes the uncompared keys out of `arguments`."""
    command = arguments.get("command") or arguments.get("cmd")
    if type(command) is list and command:
        command = command[-1]
    if tool in POLLING_TOOLS or (type(command) is str and "sleep" in command and _SLEEP.fullmatch(command)):
        return 0
    for name in _NOT_COMPARED:
        arguments.pop(name, None)
    return digest(_canonical((tool, arguments)))


def text_of(content: msgspec.Raw) -> str:
    """A result is a text, or a list of blocks."""
    value = _any.decode(content) if content else None
    blocks = value if isinstance(value, list) else [value]
    texts = (block.get("text", block) if isinstance(block, dict) else block for block in blocks)
    return "\n".join(text if isinstance(text, str) else _canonical(text).decode() for text in texts)


def _result_digest(result: Any) -> int:
    if isinstance(result, int):
        return result
    text = text_of(result)
    if any(mark in text for mark in _CODEX_MARKS):
        text = _CODEX_NOISE.sub("", text)
    return digest(_DURATION.sub("", text).encode())


def _plainly_differ(earlier: Any, result: msgspec.Raw) -> bool:
    """Spares most results the search for durations: ignoring those takes away three lines at most."""
    return type(earlier) is not int and abs(bytes(earlier).count(b"\\n") - bytes(result).count(b"\\n")) > 3


class _Run(msgspec.Struct, array_like=True):
    result: Any  # undecoded until the call repeats, and then its digest
    calls: list[tuple[int, float]]  # the number and time of the last two
    loop: int | None = None


class LoopFinder(msgspec.Struct):
    runs: dict[int, _Run] = {}

    def observe(self, call: Call, result: msgspec.Raw, loops: list[Loop]) -> None:
        run = self.runs.get(call.digest)
        latest: Any = result
        if run is None or call.number - run.calls[-1][0] >= WITHIN_CALLS:
            self.runs[call.digest] = _Run(latest, [(call.number, call.at)])
            return
        if not _plainly_differ(run.result, result):
            run.result, latest = _result_digest(run.result), _result_digest(result)
        if type(latest) is not int or run.result != latest:
            self.runs[call.digest] = _Run(latest, [(call.number, call.at)])
            return
        if run.loop is not None:
            loops[run.loop].count += 1
            loops[run.loop].last_at = call.at
        elif len(run.calls) == TIMES - 1 and call.number - run.calls[0][0] < WITHIN_CALLS:
            run.loop = len(loops)
            loops.append(Loop(call.tool, call.detail, TIMES, run.calls[0][1], call.at))
        run.calls = [run.calls[-1], (call.number, call.at)]

    def keep_digests_only(self, calls_made: int) -> None:
        # Twice the window, because a result can arrive after later calls were made.
        recent = {key: run for key, run in self.runs.items() if calls_made - run.calls[-1][0] < 2 * WITHIN_CALLS}
        for run in recent.values():
            run.result = _result_digest(run.result)
        self.runs = recent

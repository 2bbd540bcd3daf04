"""The fields of Codex's records that are used. Long text stays undecoded until it is needed."""

from typing import Any

from msgspec import Raw, Struct

from sessions_app.providers.base import NOTHING, Count, Moment


class Tokens(Struct, gc=False):
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    total_tokens: Count | None = None


class TokenInfo(Struct, gc=False):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None
    model_context_window: Count | None = None


class Window(Struct, gc=False):
    used_percent: float | None = None
    window_minutes: Count | None = None
    resets_at: Count | None = None
    resets_in_seconds: Count | None = None


class RateLimits(Struct, gc=False):
    limit_id: str | None = None
    primary: Window | None = None
    secondary: Window | None = None


class Git(Struct, gc=False):
    branch: str | None = None


class Part(Struct, gc=False):
    type: str = ""
    text: Raw = NOTHING


class Item(Struct, gc=False):
    """What a script or a direct call did."""

    type: str = ""
    id: str = ""
    status: str | None = None
    changes: Any = None
    server: str | None = None
    tool: str | None = None
    arguments: Raw = NOTHING


class Payload(Struct, gc=False):
    type: str = ""
    name: str | None = None
    namespace: str | None = None
    arguments: Raw = NOTHING
    input: Raw = NOTHING
    action: Raw = NOTHING
    call_id: str | None = None
    output: Raw = NOTHING
    status: str | None = None
    success: bool | None = None
    info: TokenInfo | None = None
    rate_limits: RateLimits | None = None
    role: str | None = None
    content: list[Part] | str | None = None
    item: Item | None = None
    turn_id: str | None = None
    model_context_window: Count | None = None
    cwd: str | None = None
    model: str | None = None
    effort: str | None = None
    approval_policy: Any = None
    id: str | None = None
    git: Git | None = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    agent_path: str | None = None
    agent_nickname: str | None = None
    agent_role: str | None = None


class Record(Payload, gc=False):
    """Old rollouts have no envelope, and then the record is its own payload."""

    timestamp: Moment | None = None
    payload: Payload | None = None

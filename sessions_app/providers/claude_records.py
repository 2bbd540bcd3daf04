"""The fields of Claude Code's records that are used. Long text stays undecoded until it is needed."""

from typing import Any

from msgspec import Raw, Struct

from sessions_app.providers.base import NOTHING, Count, Moment


class CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class Usage(Struct, gc=False):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_creation: CacheWrites | None = None
    iterations: "list[Usage] | None" = None
    type: str | None = None  # of an iteration
    model: str | None = None


class Block(Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = ""
    input: Raw = NOTHING
    tool_use_id: str = ""
    content: Raw = NOTHING
    is_error: bool | None = None
    text: Raw = NOTHING


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    content: str | list[Block] | None = None
    usage: Usage | None = None


class ToolOutcome(Struct, gc=False):
    agentId: str | None = None
    backgroundTaskId: str | None = None
    interrupted: bool | None = None


class CompactSizes(Struct, gc=False):
    trigger: str | None = None
    preTokens: Count | None = None
    postTokens: Count | None = None


class Origin(Struct, gc=False):
    kind: str | None = None


class Record(Struct, gc=False):
    """In the order that the client writes them, which is the order that they are looked for."""

    isSidechain: bool | None = None
    cwd: str | None = None
    sessionId: str | None = None
    gitBranch: str | None = None
    type: str = ""
    message: Message | None = None
    toolUseResult: ToolOutcome | str | list[Raw] | None = None
    uuid: str | None = None
    timestamp: Moment | None = None
    effort: str | None = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    forkedFrom: Any = None
    origin: Origin | None = None
    permissionMode: str | None = None
    subtype: str | None = None
    content: Raw = NOTHING
    compactMetadata: CompactSizes | None = None
    aiTitle: str | None = None
    customTitle: str | None = None


class Replacement(Struct, gc=False):
    old_string: Raw = Raw(b"null")
    new_string: Raw = Raw(b"null")


class EditInput(Replacement, gc=False):
    """Encoding it again gives the same bytes whatever order the keys came in."""

    file_path: str = ""
    content: Raw = Raw(b"null")
    replace_all: bool | None = None
    edits: list[Replacement] | None = None
    notebook_path: str = ""
    cell_id: str | int | None = None
    cell_number: int | None = None
    new_source: Raw = Raw(b"null")

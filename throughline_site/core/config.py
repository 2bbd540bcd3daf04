"""Settings, read from the environment only. Hooks import this, so it stays light."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from throughline_site import __version__
from throughline_site.core.refusals import Invalid

if TYPE_CHECKING:
    from ipaddress import IPv4Network, IPv6Network

VERSION = __version__
MAX_REQUEST_BYTES = 16 * 1024 * 1024
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
EVERY_INTERFACE = ("0.0.0.0", "::")
LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")

SECRETS = ("THROUGHLINE_DATABASE_URL", "THROUGHLINE_REDIS_URL", "THROUGHLINE_METRICS_TOKEN")
DEFAULTS = {
    **dict.fromkeys(SECRETS, ""),
    "THROUGHLINE_HOME": "",
    "THROUGHLINE_HOST": "127.0.0.1",
    "THROUGHLINE_PORT": "8765",
    "THROUGHLINE_DB_PATH": "",
    "THROUGHLINE_DOCS_DIR": ".docs",
    "THROUGHLINE_DEBOUNCE_MS": "500",
    "THROUGHLINE_LOG_LEVEL": "INFO",
    "THROUGHLINE_LOG_FORMAT": "",
    "THROUGHLINE_ALLOWED_HOSTS": "",
    "THROUGHLINE_PUBLIC_URL": "",
    "THROUGHLINE_TRUSTED_PROXIES": "",
    "THROUGHLINE_CLAUDE_USAGE": "0",
    "THROUGHLINE_INTEGRATION_BRANCH": "",
    "THROUGHLINE_REVIEW_MODEL": "",
    "THROUGHLINE_GATE_TIMEOUT": "3600",
    "THROUGHLINE_BUILD_TIMEOUT": "7200",
    "THROUGHLINE_BUILD_INTER_EVENT_TIMEOUT": "900",
    "THROUGHLINE_REWORK_MAX": "3",
    "THROUGHLINE_REWORK_SCOPE_FLOOR": "60",
    "THROUGHLINE_REWORK_SCOPE_FACTOR": "3",
    "THROUGHLINE_GATE_RETRIES": "3",
    "THROUGHLINE_GATE_BACKOFF_BASE": "30",
    "THROUGHLINE_LINT_DEBOUNCE": "30",
    "THROUGHLINE_TDD_MAX_LINES": "500",
    "THROUGHLINE_TDD_MAX_TOUCHED": "8",
    "THROUGHLINE_TDD_MAX_FILE_DIFF": "300",
    "CLAUDE_CONFIG_DIR": "",
    "CLAUDE_PROJECTS_DIR": "",
    "CLAUDE_SESSION_FILE": "",
    "CODEX_HOME": "",
}
_PATHS = ("THROUGHLINE_DB_PATH", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECTS_DIR", "CLAUDE_SESSION_FILE", "CODEX_HOME")


def _text(name: str) -> str:
    return os.environ.get(name, "").strip() or DEFAULTS[name]


def _number(name: str, lowest: int, highest: int) -> int:
    text = _text(name)
    if not (text.isdecimal() and lowest <= int(text) <= highest):
        raise Invalid(f"{name} is {text!r}; set it to a whole number from {lowest} to {highest}.")
    return int(text)


def _path(name: str) -> Path | None:
    return Path(chosen).expanduser().resolve() if (chosen := _text(name)) else None


def home() -> Path:
    if chosen := _path("THROUGHLINE_HOME"):
        return chosen
    from platformdirs import user_data_path

    return user_data_path("throughline", appauthor=False)


def host() -> str:
    return _text("THROUGHLINE_HOST").strip("[]")


def port() -> int:
    return _number("THROUGHLINE_PORT", 1, 65535)


def database_path() -> Path:
    return _path("THROUGHLINE_DB_PATH") or home() / "throughline.sqlite3"


def claude_dir() -> Path:
    return _path("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"


def claude_state_path() -> Path:
    return (_path("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"


def claude_projects_dir() -> Path:
    return _path("CLAUDE_PROJECTS_DIR") or claude_dir() / "projects"


def pinned_session_file() -> Path | None:
    return _path("CLAUDE_SESSION_FILE")


def codex_home() -> Path:
    return _path("CODEX_HOME") or Path.home() / ".codex"


def asks_claude_for_usage() -> bool:
    return bool(_number("THROUGHLINE_CLAUDE_USAGE", 0, 1))


def docs_dir() -> Path:
    folder = Path(_text("THROUGHLINE_DOCS_DIR"))
    if folder.anchor or not folder.parts or {"..", ".git"} & set(folder.parts):
        raise Invalid(f"THROUGHLINE_DOCS_DIR is {str(folder)!r}; name a folder inside each project, such as .docs.")
    return folder


def debounce_seconds() -> float:
    return _number("THROUGHLINE_DEBOUNCE_MS", 0, 60_000) / 1000


def integration_branch() -> str:
    return _text("THROUGHLINE_INTEGRATION_BRANCH")


def review_model() -> str:
    return _text("THROUGHLINE_REVIEW_MODEL")


def gate_seconds() -> int:
    return _number("THROUGHLINE_GATE_TIMEOUT", 1, 86_400)


def build_seconds() -> int:
    return _number("THROUGHLINE_BUILD_TIMEOUT", 1, 86_400)


def silent_seconds() -> int:
    return _number("THROUGHLINE_BUILD_INTER_EVENT_TIMEOUT", 1, 86_400)


def rework_scope_floor() -> int:
    return _number("THROUGHLINE_REWORK_SCOPE_FLOOR", 1, 1_000_000)


def rework_scope_factor() -> int:
    return _number("THROUGHLINE_REWORK_SCOPE_FACTOR", 1, 1000)


def most_reworks() -> int:
    return _number("THROUGHLINE_REWORK_MAX", 0, 100)


def gate_retries() -> int:
    return _number("THROUGHLINE_GATE_RETRIES", 0, 8)


def backoff_seconds() -> int:
    return _number("THROUGHLINE_GATE_BACKOFF_BASE", 1, 3600)


def lint_debounce_seconds() -> int:
    return _number("THROUGHLINE_LINT_DEBOUNCE", 0, 86_400)


def tdd_bound(name: str) -> float:
    """A bound that is not a positive integer is off."""
    text = _text(f"THROUGHLINE_TDD_MAX_{name}")
    return int(text) if text.isdecimal() and int(text) else float("inf")


def log_level() -> str:
    level = _text("THROUGHLINE_LOG_LEVEL").upper()
    if level not in LOG_LEVELS:
        raise Invalid(f"THROUGHLINE_LOG_LEVEL is {level!r}; set it to one of {', '.join(LOG_LEVELS)}.")
    return level


def log_format() -> str:
    """Empty leaves it to the mode."""
    if (chosen := _text("THROUGHLINE_LOG_FORMAT").lower()) not in ("", "text", "json"):
        raise Invalid(f"THROUGHLINE_LOG_FORMAT is {chosen!r}; set it to text or json.")
    return chosen


def metrics_token() -> str:
    return _text("THROUGHLINE_METRICS_TOKEN")


def time_zone() -> str:
    """The machine's, so that a day of usage is the person's day."""
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (KeyError, ValueError, OSError):
        return "UTC"


def url_host(address: str) -> str:
    return f"[{address}]" if ":" in address else address


def public_url() -> str:
    text = _text("THROUGHLINE_PUBLIC_URL").lower().rstrip("/")
    host = text.removeprefix("https://")
    if text and (host == text or not host.isprintable() or set(host) & set(" /?#@")):
        raise Invalid(f"THROUGHLINE_PUBLIC_URL is {text!r}; give https:// and a host, such as https://team.example.")
    return text


def trusted_proxies() -> "list[IPv4Network | IPv6Network]":
    from ipaddress import ip_network

    try:
        return [ip_network(one, strict=False) for one in _text("THROUGHLINE_TRUSTED_PROXIES").replace(",", " ").split()]
    except ValueError as error:
        raise Invalid(f"THROUGHLINE_TRUSTED_PROXIES: {error}; list addresses, separated by commas.") from None


def allowed_hosts() -> list[str]:
    from urllib.parse import urlsplit

    named = f"{_text('THROUGHLINE_ALLOWED_HOSTS')} {public_url()}".replace(",", " ").split()
    # People paste `name:port` and whole addresses; only the name is compared.
    names = [urlsplit(entry if "//" in entry else f"//{entry}").hostname or entry for entry in named]
    own = [] if host() in EVERY_INTERFACE else [host()]
    return list(dict.fromkeys([*LOOPBACK_NAMES, *map(url_host, own + names)]))


def check() -> None:
    """Refuse a bad setting before any work starts."""
    for read in (port, docs_dir, debounce_seconds, log_level, asks_claude_for_usage):
        read()
    for read in (gate_seconds, build_seconds, most_reworks, gate_retries, backoff_seconds):
        read()
    for read in (silent_seconds, rework_scope_floor, rework_scope_factor):
        read()
    public_url()
    trusted_proxies()


def pinned_environment() -> dict[str, str]:
    """What a process that a client starts needs in order to see the settings that this one does."""
    chosen = {name: _text(name) for name, default in DEFAULTS.items() if _text(name) != default and name not in SECRETS}
    absolute = {name: str(_path(name)) for name in _PATHS if name in chosen}
    return chosen | absolute | {"THROUGHLINE_HOME": str(home())}


def private_folder(*parts: str) -> Path:
    """A folder of the home, made on first use, that only its owner can enter."""
    (folder := home()).mkdir(mode=0o700, parents=True, exist_ok=True)
    for part in parts:
        (folder := folder / part).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def kept_secret(name: str, size: int) -> str:
    """Random, and made on first use. A link never replaces a file, so processes that race agree on it."""
    path = private_folder() / name
    if not path.exists():
        from tempfile import NamedTemporaryFile

        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(os.urandom(size).hex(), end="", file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text()


def is_outdated(version: object) -> bool:
    """Whether `version` is earlier than the installed one. What is not a version counts as earlier."""

    def numbers(text: str) -> list[int]:
        return [int(part) if part.isdecimal() else 0 for part in text.split(".")]

    return numbers(str(version)) < numbers(VERSION)

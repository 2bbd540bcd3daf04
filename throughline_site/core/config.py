"""Settings, read from the environment only. Hooks import this, so it stays light."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from throughline_site import __version__
from throughline_site.core.refusals import Invalid

if TYPE_CHECKING:
    from ipaddress import IPv4Network, IPv6Network

VERSION = __version__
MAX_REQUEST_BYTES = 16 * 1024 * 1024
TOO_LARGE = f"The request is over the limit of {MAX_REQUEST_BYTES >> 20} MiB; send less at once."
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
EVERY_INTERFACE = ("0.0.0.0", "::")
LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")

T = TypeVar("T")

SETTINGS: "dict[str, Setting[Any]]" = {}


class Setting(Generic[T]):
    """A variable of the environment. Call it for its present value. docs/settings.md is written from these.

    `read` turns its text into a value, and says in a ValueError what to set instead.
    `shown` is the default in words, where the text itself would not do. A `secret` is never passed on.
    """

    def __init__(
        self,
        name: str,
        meaning: str,
        read: Callable[[str], T],
        default: str = "",
        shown: str = "",
        secret: bool = False,
    ) -> None:
        self.name, self.meaning, self.read = name, meaning, read
        self.default, self.shown, self.secret = default, shown, secret
        SETTINGS[name] = self

    @property
    def text(self) -> str:
        return os.environ.get(self.name, "").strip() or self.default

    def __call__(self) -> T:
        try:
            return self.read(self.text)
        except ValueError as error:
            raise Invalid(f"{self.name} is {self.text!r}; {error}.") from None


def _number(lowest: int, highest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise ValueError(f"set it to a whole number from {lowest} to {highest}")
        return int(text)

    return read


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        for choice in ("", *choices):
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"set it to one of {', '.join(choices)}")

    return read


def _bound(text: str) -> float:
    return int(text) if text.isdecimal() and int(text) else float("inf")


def _path(text: str) -> Path | None:
    try:
        return Path(text).expanduser().resolve() if text else None
    except RuntimeError:  # ~name of nobody, or links that lead in a circle
        raise ValueError("it leads nowhere, so give the whole path") from None


def _inner_folder(text: str) -> Path:
    folder = Path(text)
    if folder.anchor or text.startswith("~") or not folder.parts or {"..", ".git"} & set(folder.parts):
        raise ValueError("name a folder inside each project, such as .docs")
    return folder


def _listening_address(text: str) -> str:
    if "/" in text or text.count(":") == 1 or "]:" in text:
        raise ValueError("give a name or an IP address alone, and a port in THROUGHLINE_PORT")
    return text.strip("[]")


def _host_names(text: str) -> list[str]:
    """People paste `name:port` and whole addresses; only the name is compared."""
    from urllib.parse import urlsplit

    def name_in(entry: str) -> str:
        if entry.count(":") > 1 and not set(entry) & set("[]/"):  # an IPv6 address without its brackets
            return entry.lower()
        return urlsplit(entry if "//" in entry else f"//{entry}").hostname or entry

    try:
        return [name_in(entry) for entry in text.replace(",", " ").split()]
    except ValueError:
        raise ValueError("a host is a name or an IP address, such as team.example") from None


def _https_address(text: str) -> str:
    text = text.lower().rstrip("/")
    host = text.removeprefix("https://")
    if text and (host == text or not host.isprintable() or set(host) & set(" /?#@")):
        raise ValueError("give https:// and a host, such as https://team.example")
    _host_names(text)
    return text


def _networks(text: str) -> "list[IPv4Network | IPv6Network]":
    from ipaddress import ip_network

    try:
        return [ip_network(one, strict=False) for one in text.replace(",", " ").split()]
    except ValueError as error:
        raise ValueError(f"{error}, so list addresses, separated by commas") from None


_seconds = _number(1, 86_400)

_home = Setting(
    "THROUGHLINE_HOME",
    "Database, secrets and logs. It cannot be inside a project.",
    _path,
    shown="Your data folder: `~/.local/share/throughline` on Linux",
)
host = Setting("THROUGHLINE_HOST", "The address to listen on", _listening_address, "127.0.0.1")
port = Setting("THROUGHLINE_PORT", "The port to listen on", _number(1, 65535), "8765")
_database = Setting("THROUGHLINE_DB_PATH", "The SQLite file", _path, shown="`throughline.sqlite3` in the home")
database_url = Setting(
    "THROUGHLINE_DATABASE_URL", "PostgreSQL, for a [team](team.md)", str, shown="none: SQLite", secret=True
)
redis_url = Setting("THROUGHLINE_REDIS_URL", "Redis, for a team", str, shown="none: one process", secret=True)
docs_dir = Setting(
    "THROUGHLINE_DOCS_DIR",
    "The folder of generated Markdown, relative to each project. "
    "A project keeps the one that was set during its `init`.",
    _inner_folder,
    ".docs",
)
debounce_seconds = Setting(
    "THROUGHLINE_DEBOUNCE_MS",
    "Quiet time before a render. A value above 1400 also lengthens the longest wait.",
    lambda text: _number(0, 60_000)(text) / 1000,
    "500",
)
log_level = Setting(
    "THROUGHLINE_LOG_LEVEL", "`DEBUG`, `INFO`, `WARNING`, `ERROR` or `CRITICAL`", _one_of(*LOG_LEVELS), "INFO"
)
log_format = Setting(
    "THROUGHLINE_LOG_FORMAT", "`text` or `json`", _one_of("text", "json"), shown="`text`; `json` in a team"
)
metrics_token = Setting(
    "THROUGHLINE_METRICS_TOKEN",
    "What Prometheus must send for [`/metrics`](operations.md#watching-it)",
    str,
    shown="none: it is closed",
    secret=True,
)
_more_hosts = Setting(
    "THROUGHLINE_ALLOWED_HOSTS",
    "`Host` names to accept besides loopback and the listening address, separated by commas",
    _host_names,
)
public_url = Setting(
    "THROUGHLINE_PUBLIC_URL",
    "The `https://` address that people use. Links and redirects name it, and its host is allowed.",
    _https_address,
    shown="none: the server's own",
)
trusted_proxies = Setting(
    "THROUGHLINE_TRUSTED_PROXIES",
    "Addresses or networks that [speak for this machine](people.md#https), separated by commas",
    _networks,
)
asks_claude_for_usage = Setting(
    "THROUGHLINE_CLAUDE_USAGE",
    "`1` lets Throughline [ask Anthropic](sessions.md#plan-limits) for your plan's limits",
    lambda text: bool(_number(0, 1)(text)),
    "0",
)
integration_branch = Setting(
    "THROUGHLINE_INTEGRATION_BRANCH",
    "The branch whose documents [count](design.md#the-mirror), over `throughline.toml`",
    str,
    shown="origin's default, `main` or `master`",
)
most_tdd_lines = Setting(
    "THROUGHLINE_TDD_MAX_LINES",
    "[Lint's bound](design.md#lint) on a TDD's lines. Anything but a positive integer turns a bound off.",
    _bound,
    "500",
)
most_tdd_files = Setting("THROUGHLINE_TDD_MAX_TOUCHED", "Its bound on the files that a TDD touches", _bound, "8")
most_tdd_file_diff = Setting(
    "THROUGHLINE_TDD_MAX_FILE_DIFF", "Its bound on the lines that change in one file", _bound, "300"
)
review_model = Setting(
    "THROUGHLINE_REVIEW_MODEL",
    "The model of the [critique](critique.md) and of a build's review",
    str,
    shown="One that differs from the author's",
)
gate_seconds = Setting(
    "THROUGHLINE_GATE_TIMEOUT",
    "Seconds that a critique, or one gate of a build, may take. `throughline gate` gives each command this long.",
    _seconds,
    "3600",
)
build_seconds = Setting(
    "THROUGHLINE_BUILD_TIMEOUT", "Seconds that one task of a [build](builds.md)'s author may take", _seconds, "7200"
)
silent_seconds = Setting(
    "THROUGHLINE_BUILD_INTER_EVENT_TIMEOUT",
    "Seconds that an agent may go without printing an event. A command that it waits for prints none.",
    _seconds,
    "900",
)
most_reworks = Setting(
    "THROUGHLINE_REWORK_MAX", "Reworks for one gate and step before the package halts", _number(0, 100), "3"
)
rework_scope_floor = Setting(
    "THROUGHLINE_REWORK_SCOPE_FLOOR",
    "The [size of a rework](builds.md#rework): lines for each finding",
    _number(1, 1_000_000),
    "60",
)
rework_scope_factor = Setting(
    "THROUGHLINE_REWORK_SCOPE_FACTOR", "Or this many times a finding's region, if that is more", _number(1, 1000), "3"
)
gate_retries = Setting("THROUGHLINE_GATE_RETRIES", "Retries after a transient fault", _number(0, 8), "3")
backoff_seconds = Setting(
    "THROUGHLINE_GATE_BACKOFF_BASE",
    "Seconds before the first retry. Each wait is four times the last.",
    _number(1, 3600),
    "30",
)
lint_debounce_seconds = Setting(
    "THROUGHLINE_LINT_DEBOUNCE",
    "Seconds between runs of a whole-project linter by the [edit hook](bootstrap.md)",
    _number(0, 86_400),
    "30",
)
_claude_dir = Setting("CLAUDE_CONFIG_DIR", "Where Claude Code keeps its settings", _path, shown="`~/.claude`")
_claude_projects = Setting("CLAUDE_PROJECTS_DIR", "Where it keeps transcripts", _path, shown="`projects/` in there")
pinned_session_file = Setting("CLAUDE_SESSION_FILE", "A transcript whose session the dashboard opens first", _path)
_codex_home = Setting("CODEX_HOME", "Where Codex keeps its settings and transcripts", _path, shown="`~/.codex`")

SECRETS = [name for name, one in SETTINGS.items() if one.secret]


def home() -> Path:
    if chosen := _home():
        return chosen
    from platformdirs import user_data_path

    return user_data_path("throughline", appauthor=False)


def database_path() -> Path:
    return _database() or home() / "throughline.sqlite3"


def claude_dir() -> Path:
    return _claude_dir() or Path.home() / ".claude"


def claude_state_path() -> Path:
    return (_claude_dir() or Path.home()) / ".claude.json"


def claude_projects_dir() -> Path:
    return _claude_projects() or claude_dir() / "projects"


def codex_home() -> Path:
    return _codex_home() or Path.home() / ".codex"


def time_zone() -> str:
    """The machine's, so that a day of usage is the person's day."""
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (KeyError, ValueError, OSError):
        return "UTC"


def url_host(address: str) -> str:
    return f"[{address}]" if ":" in address else address


def allowed_hosts() -> list[str]:
    names = _more_hosts() + _host_names(public_url())
    own = [] if host() in EVERY_INTERFACE else [host()]
    return list(dict.fromkeys([*LOOPBACK_NAMES, *map(url_host, own + names)]))


def _chosen() -> list[Setting[Any]]:
    return [one for one in SETTINGS.values() if one.text != one.default]


def check() -> None:
    """Refuse a bad setting before any work starts."""
    for one in _chosen():
        one()


def pinned_environment() -> dict[str, str]:
    """What a process that a client starts needs in order to see the settings that this one does."""
    chosen = {one.name: str(one()) if one.read is _path else one.text for one in _chosen() if not one.secret}
    return chosen | {_home.name: str(home())}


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

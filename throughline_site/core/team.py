"""Whether this home is one machine of a team, and which. Hooks may import this, so it stays light."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from throughline_site.core import config
from throughline_site.core.files import read_json_object, write_private_json
from throughline_site.core.refusals import Invalid

ONLY_MACHINE = "local"
DATABASE_URL, REDIS_URL = config.database_url.name, config.redis_url.name
_SCHEMES = {DATABASE_URL: ("postgresql://", "postgres://"), REDIS_URL: ("redis://", "rediss://")}


class Services(NamedTuple):
    database_url: str
    redis_url: str


def record_path() -> Path:
    return config.home() / "team.json"


@cache
def services() -> Services | None:
    """None when embedded. The home remembers them, since what a client starts must not get them in its settings."""
    saved = read_json_object(record_path())
    urls = {name: config.SETTINGS[name].text or saved.get(name, "") for name in _SCHEMES}
    if not any(urls.values()):
        return None
    for name, url in urls.items():
        if not url.startswith(_SCHEMES[name]):
            problem = "is not an address of that kind" if url else "is not set, and team mode needs it too"
            raise Invalid(f"{name} {problem}; give it as {_SCHEMES[name][0]}USER:PASSWORD@HOST:PORT/DATABASE.")
    return Services(*urls.values())


def remember() -> None:
    if found := services():
        write_private_json(config.private_folder() / record_path().name, dict(zip(_SCHEMES, found, strict=True)))


@cache
def machine_id() -> str:
    """Embedded is the case of one machine, so its database can move to any other home."""
    return config.kept_secret("machine-id", 6) if services() else ONLY_MACHINE


def redis_answers() -> bool:
    import redis

    if found := services():
        quick = {"socket_connect_timeout": 1, "socket_timeout": 1, "retry": None}
        with suppress(redis.RedisError), redis.Redis.from_url(found.redis_url, **quick) as client:
            return bool(client.ping())
    return False

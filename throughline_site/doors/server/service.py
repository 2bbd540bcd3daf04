"""The file that has systemd or launchd keep `serve` or `worker` running for this user."""

import os
import plistlib
from pathlib import Path
from typing import NamedTuple

from throughline_site.core import config
from throughline_site.core.local import own_command
from throughline_site.core.refusals import Invalid
from throughline_site.core.running import log_path


class Service(NamedTuple):
    path: Path
    content: bytes
    start: list[list[str]]
    stop: list[list[str]]


def service_for(platform: str, command: str) -> Service:
    # PATH, since builds need the person's own git, clients and toolchains. The home has a team's addresses.
    environment = config.pinned_environment() | {"PATH": os.environ.get("PATH", os.defpath)}
    arguments = [*own_command(), command, *["--supervised"] * (command == "serve")]
    if platform == "linux":
        return _systemd(f"throughline-{command}.service", arguments, environment)
    if platform == "darwin":
        return _launchd(f"throughline.{command}", arguments, environment)
    raise Invalid(f"Services need systemd or launchd; here, have your system run `throughline {command}` at login.")


def _systemd(name: str, arguments: list[str], environment: dict[str, str]) -> Service:
    lines = [
        *("[Unit]", "Description=Throughline", "", "[Service]"),
        f"ExecStart={' '.join(map(_quoted, arguments))}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
        *("Restart=on-failure", "RestartSec=5"),
        *("# Builds outlive the server.", "KillMode=process"),
        *("", "[Install]", "WantedBy=default.target", ""),
    ]
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", name)
    systemctl = ["systemctl", "--user"]
    start = [[*systemctl, "daemon-reload"], [*systemctl, "enable", name], [*systemctl, "restart", name]]
    return Service(path, os.fsencode("\n".join(lines)), start, [[*systemctl, "disable", "--now", name]])


def _quoted(text: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        text = text.replace(special, escaped)
    return f'"{text}"'


def _launchd(label: str, arguments: list[str], environment: dict[str, str]) -> Service:
    agent = {
        "Label": label,
        "ProgramArguments": arguments,
        "EnvironmentVariables": environment,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,
        "StandardErrorPath": str(log_path()),
    }
    path = Path.home() / "Library/LaunchAgents" / f"{label}.plist"
    domain = f"gui/{Path.home().stat().st_uid}"
    stop = [["launchctl", "bootout", f"{domain}/{label}"]]
    return Service(path, plistlib.dumps(agent), [["launchctl", "bootstrap", domain, str(path)]], stop)

"""Loaded by each Python of a replay, so that an installed copy of the project never stands in for the checkout.

It runs in the project's interpreter, of any version, and so imports nothing of ours.
"""

import atexit
import json
import os
import sys
import time
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def _replayed(entry: str, checkout: Path, origins: "list[str]") -> str:
    path = Path(entry).resolve()
    if not entry or {"site-packages", "dist-packages"} & set(path.parts) or checkout in (path, *path.parents):
        return entry
    for origin in map(Path, origins):
        if origin in (path, *path.parents) and not entry.startswith(sys.base_prefix + os.sep + "lib"):
            return str(checkout / path.relative_to(origin))
    return entry


def _redirect() -> None:
    here = Path(__file__).parent
    settings = json.loads((here / "places.json").read_text())
    checkout, origins = Path(settings["checkout"]), settings["origins"]
    sys.path[:] = [_replayed(entry, checkout, origins) for entry in sys.path if entry != str(here)]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools' finder, which bypasses sys.path
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: _replayed(place, checkout, origins) for package, place in mapping.items()})
    hidden = PathFinder.find_spec("sitecustomize")
    if checkout not in Path(sys.prefix).resolve().parents:
        first = next((n for n, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path))
        sys.path[first:first] = [str(checkout / "src"), str(checkout)]
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


def _name_report() -> None:
    """A command may start pytest more than once. One that a test starts is no part of the suite."""
    is_nested = "PYTEST_CURRENT_TEST" in os.environ
    os.environ["GATE_REPORT"] = "-nested" if is_nested else "-" + str(int(time.time() * 1e6))
    if os.environ.get("GATE_GOES_ON") and not is_nested:
        atexit.register(_succeed, Path(__file__).parent / "reports" / ("pytest" + os.environ["GATE_REPORT"] + ".xml"))


def _succeed(report: Path) -> None:
    """The report holds the failures. In the exit status, they would make `&&` or make skip the next pytest."""
    if report.exists():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


if __name__ == "sitecustomize":
    _name_report()
    _redirect()

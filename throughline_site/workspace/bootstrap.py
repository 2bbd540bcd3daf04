"""Setting a repository up, and undoing that."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from throughline_site.core import config, projects
from throughline_site.core.files import read_json_object, write_private_json
from throughline_site.core.git import find_repository
from throughline_site.core.local import LocalState, user_marker_path
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.docs_folder import remove_generated_files
from throughline_site.workspace.wiring.changes import Change, plan_change
from throughline_site.workspace.wiring.clients import Wiring
from throughline_site.workspace.wiring.files import Scope

CHOICES = ("local_only", "desktop", "planner", "format_on_edit")
_OF_BOOTSTRAP = ("local_steps_completed", "updated_at")


class Setup:
    """One repository's set-up on this machine. A choice, once made, holds until it is undone."""

    def __init__(self, folder: Path, commands: Sequence[str], **choices: bool) -> None:
        folder = folder.resolve()
        repository = find_repository(folder) if folder.is_dir() else None
        known = LocalState.holding(folder) if folder.is_dir() else None
        self.local = known or LocalState(repository.identity if repository else folder)
        self._marker = self.local.marker()
        root = repository.main_worktree if repository else folder
        if self._marker and self.local.root().is_dir():
            root = self.local.root()
        for stored in (config.home(), config.database_path()):
            if stored.is_relative_to(root):
                raise Invalid(
                    f"{stored} is inside {root}, where its secrets could be committed; "
                    "run this in the project's own folder, or set THROUGHLINE_HOME to a folder outside it."
                )
        chosen = {name: bool(choices.get(name) or self._marker.get(name)) for name in CHOICES}
        self._docs_dir = config.pinned_environment().get("THROUGHLINE_DOCS_DIR") or self._marker.get("docs_dir")
        self.wiring = Wiring(root, repository, commands, Path(self._docs_dir or config.docs_dir()), (), **chosen)
        already_there = self._marker.get("already_there", []) if self._marker else self._find_ours()
        self.wiring = replace(self.wiring, already_there=already_there)

    def _find_ours(self) -> list[str]:
        """What a teammate or the user has put in already, which is not this machine's to take out."""
        found: list[str] = []
        for file in self.wiring.files():
            if file.scope is Scope.TEAM and plan_change(self.wiring, file, add=False).is_needed:
                found.append(str(file.path))
            elif file.scope is Scope.CHECKOUT:
                match read_json_object(file.path):
                    case {"permissions": dict(rules)} as settings:
                        lists = [*rules.values(), settings.get("enabledMcpjsonServers")]
                    case settings:
                        lists = [settings.get("enabledMcpjsonServers")]
                items = (item for values in lists if isinstance(values, list) for item in values)
                found += [item for item in items if isinstance(item, str) and "throughline" in item]
        return found

    def changes(self) -> list[Change]:
        return [plan_change(self.wiring, file, add=True) for file in self.wiring.files()]

    def wire(self, *, leave: Path | None = None) -> list[Change]:
        changes = [change for change in self.changes() if change.file.path != leave]
        were_empty = self._marker.get("were_empty", {})
        for change in changes:
            if change.is_needed:
                if change.held_nothing:
                    were_empty[str(change.file.path)] = (change.before or b"").decode()
                change.write()
        chosen = {name: getattr(self.wiring, name) for name in CHOICES}
        place = {"schema": 1, "plugin_version_seen": config.VERSION, "root": str(self.wiring.root)}
        for_undo = {"were_empty": were_empty, "already_there": self.wiring.already_there}
        kept = {key: self._marker[key] for key in _OF_BOOTSTRAP if key in self._marker}
        self.local.save_marker(place | chosen | {"docs_dir": self._docs_dir} | for_undo | kept)
        return changes

    def undoing_changes(self) -> list[Change]:
        everything = replace(self.wiring, desktop=True, planner=True)
        others_remain = any(folder != self.local.folder for folder in self.local.folder.parent.glob("*"))
        others_remain |= user_marker_path().exists()
        files = [file for file in everything.files() if not (others_remain and file.scope is Scope.EVERY_PROJECT)]
        changes = [
            plan_change(everything, file, add=False)
            for file in files
            if str(file.path) not in self.wiring.already_there
        ]
        for change in changes:
            earlier = self._marker.get("were_empty", {}).get(str(change.file.path))
            if change.is_needed and change.after is None and earlier is not None:
                change.after = earlier.encode()
        return changes

    def undo(self) -> list[Change]:
        """The project's records stay, and a later `init` finds them again."""
        changes = self.undoing_changes()
        if self.local.joined:
            shutil.rmtree(self.local.folder, ignore_errors=True)
        else:
            projects.unregister(self.local)
        remove_generated_files(self.wiring.root / self.wiring.docs_dir)
        return _written(changes)

    def register(self, project_name: str | None) -> Checkout:
        return projects.register(self.local, self.wiring.root, project_name)


class UserSetup:
    """What holds in every folder of this user's, whether or not it is a project."""

    def __init__(self, commands: Sequence[str]) -> None:
        self.wiring = Wiring(Path.home(), None, commands, config.docs_dir())

    def changes(self) -> list[Change]:
        return [plan_change(self.wiring, file, add=True) for file in self.wiring.user_files()]

    def wire(self) -> list[Change]:
        config.private_folder()
        write_private_json(user_marker_path(), {"schema": 1})
        return _written(self.changes())

    def undoing_changes(self) -> list[Change]:
        projects_remain = any(config.home().glob("checkouts/*"))
        everything = self.wiring.user_files()
        files = [file for file in everything if not (projects_remain and file.scope is Scope.EVERY_PROJECT)]
        return [plan_change(self.wiring, file, add=False) for file in files]

    def undo(self) -> list[Change]:
        user_marker_path().unlink(missing_ok=True)
        return _written(self.undoing_changes())


def _written(changes: list[Change]) -> list[Change]:
    for change in changes:
        if change.is_needed:
            change.write()
    return changes

"""Setting a repository up, and undoing that."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from throughline_site.core import config, projects
from throughline_site.core.git import find_repository
from throughline_site.core.local import LocalState
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.docs_folder import remove_generated_files
from throughline_site.workspace.wiring.changes import Change, plan_change
from throughline_site.workspace.wiring.clients import Wiring
from throughline_site.workspace.wiring.files import Scope

CHOICES = ("local_only", "desktop", "planner")


class Setup:
    """One repository's set-up on this machine. A choice, once made, holds until it is undone."""

    def __init__(self, folder: Path, commands: Sequence[str], **choices: bool) -> None:
        folder = folder.resolve()
        repository = find_repository(folder)
        self.local = LocalState.holding(folder) or LocalState(repository.identity if repository else folder)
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
        self.wiring = Wiring(root, repository, commands, **chosen)

    def changes(self) -> list[Change]:
        return [plan_change(self.wiring, file, add=True) for file in self.wiring.files()]

    def wire(self) -> list[Change]:
        changes = self.changes()
        were_empty = self._marker.get("were_empty", {})
        for change in changes:
            if change.is_needed:
                if change.held_nothing:
                    were_empty[str(change.file.path)] = (change.before or b"").decode()
                change.write()
        chosen = {name: getattr(self.wiring, name) for name in CHOICES}
        place = {"schema": 1, "plugin_version_seen": config.VERSION, "root": str(self.wiring.root)}
        self.local.save_marker(place | chosen | {"were_empty": were_empty})
        return changes

    def undoing_changes(self) -> list[Change]:
        everything = replace(self.wiring, desktop=True, planner=True)
        others_remain = any(folder != self.local.folder for folder in self.local.folder.parent.glob("*"))
        files = [file for file in everything.files() if not (others_remain and file.scope is Scope.EVERY_PROJECT)]
        changes = [plan_change(everything, file, add=False) for file in files]
        for change in changes:
            earlier = self._marker.get("were_empty", {}).get(str(change.file.path))
            if change.is_needed and change.after is None and earlier is not None:
                change.after = earlier.encode()
        return changes

    def undo(self) -> list[Change]:
        """The project's records stay, and a later `init` finds them again."""
        changes = self.undoing_changes()
        projects.unregister(self.local)
        for change in changes:
            if change.is_needed:
                change.write()
        remove_generated_files(self.wiring.root)
        return changes

    def register(self, project_name: str | None) -> Checkout:
        return projects.register(self.local, self.wiring.root, project_name)

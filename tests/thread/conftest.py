import pytest

from packages_app.services import lifecycle
from throughline_site.core.git import place_of
from throughline_site.core.models import Checkout
from throughline_site.workspace.services import thread


class Repo:
    """A registered repository, with an agent at work in it."""

    def __init__(self, box, human, agent, make_package):
        self.box, self.git, self.root = box, box.git, box.repo
        self.human, self.agent, self.make_package = human, agent, make_package

    def commit(self, files, message="Change", cwd=None):
        for name, content in files.items():
            path = (cwd or self.root) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if content is None else path.write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-q", "-m", message, cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def claim(self, id, *paths, session="s1", cwd=None, **fields):
        self.make_package("ready", id, paths_glob=list(paths), **fields)
        lifecycle.set_package_status(
            self.agent._replace(session=session, **place_of(cwd or self.root)), id, "in-progress"
        )

    def finish(self, id):
        lifecycle.set_package_status(self.agent, id, "done")

    def squash(self, branch, message="Squashed (#1)"):
        """As a forge does it: elsewhere, with a message of its own, and the branch deleted."""
        self.git("switch", "-q", "main")
        tree = self.git("merge-tree", "--write-tree", "main", branch)
        self.git("merge", "-q", "--ff-only", commit := self.git("commit-tree", tree, "-p", "main", "-m", message))
        self.git("branch", "-q", "-D", branch)
        return commit

    def forget_old_commits(self):
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "-q", "--prune=now")

    def why(self, path):
        return thread.why(self.human, str(path))

    def packages(self, path):
        return [one.id for one in self.why(path).packages]

    def commits(self, path):
        return [one.id for one in self.why(path).commits]


@pytest.fixture
def repo(box, project, human, agent, make_package, monkeypatch):
    monkeypatch.setenv("HOME", str(box.home))
    Checkout.objects.create(project=project, identity=str(box.repo), path=str(box.repo))
    return Repo(box, human, agent, make_package)

import shutil
from functools import partial

import pytest

from sessions_app import services
from sessions_app.indexer import Indexer
from sessions_app.sample_transcripts import Claude, Codex
from throughline_site.core.callers import EVERY_PROJECT, Caller, Role


def pytest_collection_modifyitems(items):
    for item in items:
        if "machine" in item.fixturenames:
            item.add_marker(pytest.mark.django_db(databases="__all__"))


class Machine:
    """The providers' folders and a home, all throwaway."""

    owner = Caller(EVERY_PROJECT, Role.OWNER, "owner", "command")

    def __init__(self, root):
        self.root = root
        self.claude, self.codex = partial(Claude, root / "claude"), partial(Codex, root / "codex")

    def copy(self, case):
        for provider in ("claude", "codex"):
            if (case / provider).exists():
                shutil.copytree(case / provider, self.root / provider, copy_function=shutil.copyfile)

    def index(self):
        return Indexer().index_all()

    def listed(self, **filters):
        self.index()
        return services.list_all_sessions(self.owner, **filters).sessions

    def show(self, transcript):
        self.index()
        return services.get_session(self.owner, getattr(transcript, "id", transcript))

    def warnings(self, transcript):
        return [warning.kind for warning in self.show(transcript).warnings]

    def usage(self, by="day", **dates):
        self.index()
        return services.get_usage(self.owner, by, **dates)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name, folder in (("CLAUDE_CONFIG_DIR", "claude"), ("CODEX_HOME", "codex"), ("THROUGHLINE_HOME", "home")):
        monkeypatch.setenv(name, str(tmp_path / folder))
    return Machine(tmp_path)

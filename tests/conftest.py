import itertools

import pytest
from hypothesis import HealthCheck, settings

from packages_app.models import Package
from packages_app.services import lifecycle, planning
from tests.support.sandbox import CRITERIA, Sandbox
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# Whole systems, real clients, toolchains, and many runs of a test runner. So is whatever opens a browser.
_SLOW = (
    *("drill/", "end_to_end/", "limits/", "team/", "operations/test_backups", "replay/test_toolchains"),
    *("test_build_agents", "test_critique", "test_proposals"),
    *("replay/test_rules", "replay/test_runners", "replay/test_removals", "test_bootstrap", "doors/test_sessions"),
)


def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in item.fixturenames or any(part in item.location[0] for part in _SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def project(db):
    return Project.objects.create(name="shop")


@pytest.fixture
def owner(project):
    return Caller(project.pk, Role.OWNER, "owner", "test")


@pytest.fixture
def human(project):
    return Caller(project.pk, Role.HUMAN, "planner", "test")


@pytest.fixture
def agent(project):
    return Caller(project.pk, Role.AGENT, "agent", "test", "s1")


@pytest.fixture
def stranger(db):
    """A human of another project."""
    return Caller(Project.objects.create(name="other").pk, Role.HUMAN, "stranger", "test")


@pytest.fixture
def make_package(human, agent):
    numbers = itertools.count(1)

    def make(status="draft", id=None, title="A package", **fields):
        id = id or f"p{next(numbers)}"
        planning.create_package(human, id, title, **{"acceptance_criteria": CRITERIA} | fields)
        if status == "abandoned":
            lifecycle.abandon_package(human, id, "Not needed")
        elif status != "draft":
            lifecycle.commit_package(human, id)
            for step in ["in-progress", "done"][: ["ready", "in-progress", "done"].index(status)]:
                lifecycle.set_package_status(agent, id, step)
        return Package.find(human, id)

    return make


@pytest.fixture
def box(tmp_path):
    """A git repository that has not been set up yet."""
    with Sandbox(tmp_path.resolve()) as sandbox:
        yield sandbox


@pytest.fixture
def wired(box):
    box.ok("init")
    return box


@pytest.fixture
def alone(tmp_path):
    """Wired and embedded in either mode, for what a team does not have."""
    with Sandbox(tmp_path.resolve(), team={}) as sandbox:
        sandbox.ok("init")
        yield sandbox


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One running server for a whole test module."""
    with Sandbox(tmp_path_factory.mktemp("served").resolve()) as sandbox:
        sandbox.ok("init")
        sandbox.serve()
        yield sandbox

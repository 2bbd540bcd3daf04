"""Brings a checkout's generated files up to date with the journal."""

from collections.abc import Callable, Iterator

import msgspec
from filelock import FileLock

from decisions_app.models import Decision
from packages_app.models import LogEntry, Package
from throughline_site.core import config, journal
from throughline_site.core.files import read_json_object, write_atomically, write_private_json
from throughline_site.core.local import LocalState, has_expired
from throughline_site.core.models import Checkout, JournalEntry
from throughline_site.workspace import pages
from throughline_site.workspace.context import context_to_save
from throughline_site.workspace.docs_folder import DocsFolder
from throughline_site.workspace.guide import guide_to

STATE, CONTEXT = "state.md", "active-context.md"


def render_checkout(checkout_id: int) -> None:
    """The job. A change that arrives while it runs is later in the journal, and gets the next run."""
    with FileLock(config.private_folder("locks") / f"render-{checkout_id}.lock"):
        checkout = Checkout.in_use().filter(pk=checkout_id).first()
        if checkout is None:
            return
        context, through = save_context_of(checkout)
        docs = DocsFolder(checkout.root, checkout.docs)
        docs.write(CONTEXT, context)
        docs.write(STATE, pages.state_page(checkout.project_id))
        for path, text in _record_pages(checkout, docs):
            docs.write(path, text)
        Checkout.objects.filter(pk=checkout_id).update(rendered_through=through, rendered_by=_renderer(checkout))


def save_context_of(checkout: Checkout) -> tuple[str, int]:
    """Keep what a hook says while the server is down. It is in the home, so it outlives a broken checkout."""
    through, _ = journal.latest(checkout.project_id)
    context = context_to_save(checkout.project_id)
    local = LocalState(checkout.identity_path)
    if local.folder.is_dir():
        write_private_json(local.context_path, {"project": checkout.project_id, "through": through, **context})
        guide = guide_to(checkout.project_id)
        if read_json_object(local.guide_path).get("stamp") != guide.stamp:
            write_atomically(local.guide_path, msgspec.json.encode(guide), private=True)
    return context["text"], through


def has_lapsed(checkout: Checkout) -> bool:
    """Whether its files need writing though no record changed: one is gone, or a decision has fallen due."""
    saved = read_json_object(LocalState(checkout.identity_path).context_path)
    return has_expired(saved) or not all((checkout.docs / name).is_file() for name in (STATE, CONTEXT))


def _renderer(checkout: Checkout) -> str:
    return f"{config.VERSION} {checkout.docs}"


def _record_pages(checkout: Checkout, docs: DocsFolder) -> Iterator[tuple[str, str]]:
    """The pages of the records that changed, and of those whose file is gone."""
    project_id = checkout.project_id
    later = JournalEntry.objects.filter(project_id=project_id, id__gt=checkout.rendered_through)
    if checkout.rendered_by == _renderer(checkout):
        present, changed = (
            docs.listing("packages") | docs.listing("decisions"),
            set(later.values_list("kind", "subject")),
        )
    else:
        present, changed = set(), set()
    return record_pages(project_id, changed, lambda path: path not in present)


def record_pages(
    project_id: int, changed: set[tuple[str, str]], is_missing: Callable[[str], bool], after: str = ""
) -> Iterator[tuple[str, str]]:
    """`changed` holds kinds and subjects of the journal. It goes on `after` a path, in the order of their making."""
    keys = {subject for kind, subject in changed if kind in (Package.KIND, LogEntry.KIND)}
    packages = Package.of(project_id).order_by("number").values_list("key", "slug")
    numbers = Decision.of(project_id).order_by("number").values_list("number", flat=True)
    for key, slug in packages:
        path = pages.package_path(slug)
        if after:
            after = "" if path == after else after
        elif (key in keys or is_missing(path)) and (package := Package.lookup(project_id, key)):
            yield path, pages.package_page(package)
    for number in numbers:
        path = pages.decision_path(number)
        stale = (Decision.KIND, str(number)) in changed or is_missing(path)
        if after:
            after = "" if path == after else after
        elif stale and (decision := Decision.lookup(project_id, number)):
            yield path, pages.decision_page(decision)

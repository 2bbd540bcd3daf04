"""What both kinds of import do after writing rows in bulk, which passes by `Record.add` and the journal's listeners."""

from collections.abc import Collection, Iterable

from django.db.models import Model

from packages_app import graph
from packages_app.models import Package, PackageLabel
from throughline_site.core.callers import Caller
from throughline_site.workspace import search

BATCH = 2000


def index(rows: Iterable[Model]) -> None:
    for row in rows:
        search.index(row, {})


def index_packages(caller: Caller, packages: Collection[Package], former_parents: Iterable[str] = ()) -> None:
    """Their labels, and their places in the queue. A parent's place depends on its children."""
    labels = (PackageLabel(package_id=one.pk, name=name) for one in packages for name in one.labels)
    PackageLabel.objects.bulk_create(labels, BATCH)
    parents = {one.parent for one in packages if one.parent}.union(former_parents)
    linked = {one.key: one for one in packages if one.depends_on or one.parent or one.version > 1 or one.key in parents}
    graph.relink(caller, [*linked.values(), *(Package.find(caller, key) for key in parents - linked.keys())])

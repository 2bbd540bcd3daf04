"""Who waits for whom. Keeps `Wait` and `Package.waiting` in step with `depends_on`, `parent` and `status`."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet

from packages_app.models import COMMITTED, Package, Status, Wait
from throughline_site.core.callers import Caller
from throughline_site.core.prepared import Prepared, Slot
from throughline_site.core.refusals import Invalid

QUEUE_ORDER = ("priority", "number")
_NAMED_IN_A_MESSAGE = 10

# An abandoned dependency was never delivered, so it holds its dependants. A draft child is no commitment yet.
_UNMET = (Q(for_child=False) & ~Q(awaited__status=Status.DONE)) | Q(for_child=True, awaited__status__in=COMMITTED)
_AWAITED = Prepared(lambda: Wait.objects.filter(awaited=Slot("package")).values_list("id")[:1])


def ready_queue(project_id: int | Slot) -> QuerySet[Package]:
    # `in` rather than `=`, which Django writes as NOT waiting and SQLite then cannot find in the index.
    return Package.of(project_id).filter(status=Status.READY, waiting__in=[False]).order_by(*QUEUE_ORDER)


def unmet_waits(package: Package) -> QuerySet[Wait]:
    return Wait.objects.filter(_UNMET, waiter=package).select_related("awaited")


def awaited_by(packages: Sequence[Package]) -> dict[str, set[str]]:
    """The ids that each one still waits for."""
    awaited: dict[str, set[str]] = {one.key: set() for one in packages}
    waits = Wait.objects.filter(_UNMET, waiter__in=[one for one in packages if one.waiting])
    for waiter, key in waits.values_list("waiter__key", "awaited__key"):
        awaited[waiter].add(key)
    return awaited


def freed_by(last: Collection[Package], built: Collection[Package]) -> QuerySet[Package]:
    """In the queue's order, the others that wait for one of the last, and for nothing that is not built."""
    waiters = Wait.objects.filter(awaited__in=last).exclude(waiter__in=built).values("waiter")
    unbuilt = Wait.objects.filter(_UNMET, waiter=OuterRef("pk")).exclude(awaited__in=built)
    return Package.objects.filter(~Exists(unbuilt), pk__in=waiters, status=Status.READY).order_by(*QUEUE_ORDER)


def name_awaited(waits: QuerySet[Wait]) -> str:
    return ", ".join(f"{wait.awaited.key} ({wait.awaited.status})" for wait in waits[:_NAMED_IN_A_MESSAGE])


def relink(caller: Caller, packages: Sequence[Package]) -> None:
    """Follow new values of `depends_on` and `parent`, which only a draft can get."""
    waits, given = [], {package.key: package.pk for package in packages}

    def pk_of(key: str) -> int:
        return given.get(key) or Package.find(caller, key).pk

    for package in packages:
        waits += [Wait(waiter_id=package.pk, awaited_id=pk_of(key), for_child=False) for key in package.depends_on]
        if package.parent:
            waits.append(Wait(waiter_id=pk_of(package.parent), awaited_id=package.pk, for_child=True))
    ids = [package.pk for package in packages]
    Wait.objects.filter(Q(waiter__in=ids, for_child=False) | Q(awaited__in=ids, for_child=True)).delete()
    Wait.objects.bulk_create(waits)
    _refuse_cycles([id for id in ids if _AWAITED.rows(package=id)])
    _refresh(Package.objects.filter(pk__in=ids))
    waiting = set(Package.objects.filter(pk__in=ids, waiting=True).values_list("pk", flat=True))
    for package in packages:
        package.waiting = package.pk in waiting


def status_changed(package: Package, before: str) -> None:
    if (package.parent or Status.DONE in (before, package.status)) and _AWAITED.rows(package=package.pk):
        _refresh(Package.objects.filter(pk__in=Wait.objects.filter(awaited=package).values("waiter")))


def _refresh(packages: QuerySet[Package]) -> None:
    packages.update(waiting=Exists(Wait.objects.filter(_UNMET, waiter=OuterRef("pk"))))


def _refuse_cycles(starts: list[int]) -> None:
    if not starts:
        return
    table, marks = Wait._meta.db_table, ", ".join(["%s"] * len(starts))
    reachable = f"""
        WITH RECURSIVE edge(waiter, awaited) AS (
            SELECT waiter_id, awaited_id FROM {table} WHERE waiter_id IN ({marks})
            UNION SELECT waiter_id, awaited_id FROM {table} JOIN edge ON waiter_id = edge.awaited
        ) SELECT waiter, awaited FROM edge"""
    order: TopologicalSorter[int] = TopologicalSorter()
    with connection.cursor() as cursor:
        for waiter, awaited in cursor.execute(reachable, starts).fetchall():
            order.add(awaited, waiter)
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1]
        keys = dict(Package.objects.filter(pk__in=cycle[:_NAMED_IN_A_MESSAGE]).values_list("pk", "key"))
        path = " → ".join(keys.get(id, "…") for id in cycle[: _NAMED_IN_A_MESSAGE + 1])
        raise Invalid(
            f"That makes a cycle, in which each waits for the next: {path}. "
            "Drop one dependency; a parent already waits for its children."
        ) from None

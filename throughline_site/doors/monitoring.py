"""/ready and /metrics, for load balancers and Prometheus."""

import hmac
from collections.abc import Iterator
from contextlib import suppress

from django.db import DatabaseError
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gates_app.models import Run
from packages_app.models import Package
from throughline_site.core import config, journal, team
from throughline_site.core.models import Job, Machine
from throughline_site.doors.dashboard.changes import follower
from throughline_site.doors.http_refusals import Unauthenticated, answer_to

_DOORS = {"mcp": "mcp", "api": "rest", "admin": "admin", "static": "static"}
_REQUESTS = Histogram("throughline_request_seconds", "Time to answer a request.", ("door", "status"))


def count_request(path: str, status: int, seconds: float) -> None:
    _REQUESTS.labels(_DOORS.get(path[1:].partition("/")[0], "page"), status).observe(seconds)


@never_cache
@require_safe
def ready(request: HttpRequest) -> JsonResponse:
    """Redis is reported, but calls succeed without it, so it takes no web process out of service."""
    parts = {"database": "down"} | ({"redis": "ok" if team.redis_answers() else "down"} if team.services() else {})
    with suppress(DatabaseError):
        journal.last_id()
        parts["database"] = "ok"
    is_ready = parts["database"] == "ok"
    return JsonResponse({"status": "ok" if is_ready else "unavailable", **parts}, status=200 if is_ready else 503)


@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    token, shown = config.metrics_token(), request.headers.get("authorization", "").partition(" ")[2]
    if not (token and hmac.compare_digest(token.encode(), shown.strip().encode())):
        refusal = Unauthenticated("Send the server's THROUGHLINE_METRICS_TOKEN as `Authorization: Bearer TOKEN`.")
        status, body, headers = answer_to(refusal)
        return JsonResponse(body, status=status, headers=headers)
    return HttpResponse(generate_latest(REGISTRY) + generate_latest(_State()), content_type=CONTENT_TYPE_LATEST)


class _State(Collector):
    """No label holds a name that a person or an agent chose."""

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("throughline_open_pages", "Pages that this process keeps live.", len(follower.pages))
        try:
            counts = list(self._counts())
        except DatabaseError:
            counts = []
        yield GaugeMetricFamily("throughline_database_up", "Whether the database answers.", bool(counts))
        yield from counts

    def _counts(self) -> Iterator[Metric]:
        workers = Machine.live().count() if team.services() else 1
        yield GaugeMetricFamily("throughline_workers", "Machines with a live worker.", workers)
        yield GaugeMetricFamily("throughline_changes", "The id of the last journal entry.", journal.last_id())
        for name, meaning, rows, label in (
            ("jobs", "Jobs that wait or run.", Job.objects.all(), "queue"),
            ("failed_jobs", "Jobs whose last try failed.", Job.objects.filter(~Q(error="")), "queue"),
            ("packages", "Packages in all projects.", Package.objects.all(), "status"),
            ("runs", "Build runs in all projects.", Run.objects.all(), "state"),
        ):
            family = GaugeMetricFamily(f"throughline_{name}", meaning, labels=[label])
            for value, count in rows.values_list(label).annotate(Count("pk")).order_by():
                family.add_metric([value], count)
            yield family

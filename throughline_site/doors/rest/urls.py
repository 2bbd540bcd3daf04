from collections import defaultdict
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.urls import URLPattern, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.generic import TemplateView
from drf_spectacular.views import SpectacularAPIView
from rest_framework.permissions import IsAuthenticated

from throughline_site.core.operations import Operation, all_operations
from throughline_site.core.refusals import NotFound
from throughline_site.doors.browsers import paired_only
from throughline_site.doors.http_refusals import answer_to
from throughline_site.doors.rest.authentication import DeviceAuthentication, TokenAuthentication
from throughline_site.doors.rest.views import view_of


def _operation_routes() -> list[URLPattern]:
    by_path: dict[str, dict[str, Operation[..., Any]]] = defaultdict(dict)
    for operation in all_operations().values():
        if operation.route:
            method, template = operation.route.split()
            by_path[template.replace("{", "<str:").replace("}", ">")][method] = operation
    return [path(f"{template}/", view_of(operations)) for template, operations in by_path.items()]


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    answer = answer_to(NotFound("There is no such route. Routes end with a slash, and /api/schema/ lists them."))
    return JsonResponse(answer.body, status=answer.status)


schema = SpectacularAPIView.as_view(
    authentication_classes=[TokenAuthentication, DeviceAuthentication], permission_classes=[IsAuthenticated]
)

urlpatterns = [
    path("", paired_only(TemplateView.as_view(template_name="api.html")), name="api"),
    path("schema/", schema, name="schema"),
    *_operation_routes(),
    re_path("", no_such_route),
]

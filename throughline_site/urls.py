from django.urls import include, path
from django.views.generic import RedirectView

from throughline_site.doors.admin import site
from throughline_site.doors.login import log_in

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("login/<str:secret>/", log_in),
    path("admin/", site.urls),
    path("api/", include("throughline_site.doors.rest.urls")),
]

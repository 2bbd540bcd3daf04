from django.urls import include, path, re_path

from throughline_site.doors import accounts, browsers, monitoring
from throughline_site.doors.admin import site

urlpatterns = [
    re_path("^ready/?$", monitoring.ready),
    re_path("^metrics/?$", monitoring.metrics),
    path("login/", browsers.log_in_by_pasting, name="paste-link"),
    path("login/<str:secret>/", browsers.log_in),
    path("sign-in/", accounts.sign_in),
    path("welcome/<str:secret>/", accounts.welcome),
    path("password/", accounts.change_password),
    path("logout/", browsers.log_out, name="logout"),
    path("admin/", site.urls),
    path("api/", include("throughline_site.doors.rest.urls")),
    path("", include("throughline_site.doors.dashboard.urls")),
]

"""Django's settings, derived from the THROUGHLINE_* variables of core/config.py."""

from pathlib import Path

from django.utils.functional import lazy

from throughline_site.core import config, team
from throughline_site.core.databases import databases
from throughline_site.core.signing import signing_key

_package = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout has them beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent

SECRET_KEY = lazy(signing_key, str)()  # only pages need it, so other commands leave no trace
ALLOWED_HOSTS = config.allowed_hosts()
ROOT_URLCONF = "throughline_site.urls"
ASGI_APPLICATION = "throughline_site.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = config.time_zone()
USE_I18N = False

# Daphne and mcp_server are left out: listing them would load both for every command.
INSTALLED_APPS = [
    "throughline_site.core",
    "decisions_app",
    "packages_app",
    "sessions_app",
    "gates_app",
    "throughline_site.workspace",
    "throughline_site.doors",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "throughline_site.doors.https.before_redirect",
    "django.middleware.security.SecurityMiddleware",
    "throughline_site.doors.https.after_redirect",
    "throughline_site.doors.browsers.page_headers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]


DATABASES = databases()
DATABASE_ROUTERS = ["sessions_app.router.SessionsApart"]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["throughline_site.doors.dashboard.filters"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]

# Browsers share cookies between ports, so other Django sites on localhost must not meet ours.
SESSION_COOKIE_NAME = "throughline_session"
SESSION_COOKIE_AGE = 180 * 86_400  # a phone stays paired; revoking its device ends that at once
CSRF_COOKIE_NAME = "throughline_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = config.MAX_REQUEST_BYTES

_validators = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_validators}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_validators}.UserAttributeSimilarityValidator"},
    {"NAME": f"{_validators}.CommonPasswordValidator"},
    {"NAME": f"{_validators}.NumericPasswordValidator"},
]

# A team's pages need HTTPS. doors/https.py spares requests from this machine.
TRUSTED_PROXIES = config.trusted_proxies()
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = bool(team.services())
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = SECURE_SSL_REDIRECT
SECURE_HSTS_SECONDS = 365 * 86_400 if SECURE_SSL_REDIRECT else 0
SECURE_SSL_HOST = config.public_url().removeprefix("https://") or None
SECURE_REDIRECT_EXEMPT = ["^api/.", "^(ready|metrics)/?$"]  # what programs call; /health and /mcp/ never get here

CHANNEL_LAYERS = {}
if _services := team.services():
    _redis = {"address": _services.redis_url, "socket_connect_timeout": 2, "socket_keepalive": True}
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [_redis], "prefix": "throughline"},
    }

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_RENDERER_CLASSES": ["throughline_site.doors.rest.formats.RecordRenderer"],
    "DEFAULT_PARSER_CLASSES": ["throughline_site.doors.rest.formats.ArgumentsParser"],
    "DEFAULT_AUTHENTICATION_CLASSES": ["throughline_site.doors.rest.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "EXCEPTION_HANDLER": "throughline_site.doors.rest.formats.present_error",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Throughline",
    "DESCRIPTION": "`throughline token --role human` prints a token, which fixes the project and the role.",
    "VERSION": config.VERSION,
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SCHEMA_PATH_PREFIX": "/api/",
    "POSTPROCESSING_HOOKS": [],
}

# The project that `serve --trust-actor-header` opens to callers without a token.
KEYLESS_PROJECT_ID: int | None = None
# The address that phones reach under `serve --lan`.
LAN_URL = ""
DJANGO_MCP_GET_SERVER_INSTRUCTIONS_TOOL = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {name: {"()": f"throughline_site.core.logs.{name.title()}"} for name in ("text", "json")},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": config.log_format() or ("json" if _services else "text"),
        }
    },
    "root": {"handlers": ["stderr"], "level": "DEBUG" if config.log_level() == "DEBUG" else "WARNING"},
    "loggers": {
        "throughline_site": {"level": config.log_level()},
        "channels_redis": {"level": "CRITICAL"},  # a traceback each second while Redis is down
        # Its warnings quote the path of each refused request, and a login link is a path.
        "django": {"handlers": [], "level": "ERROR"},
    },
}

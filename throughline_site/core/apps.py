from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "throughline_site.core"
    verbose_name = "System"

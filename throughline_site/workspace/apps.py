from django.apps import AppConfig


class WorkspaceConfig(AppConfig):
    name = "throughline_site.workspace"

    def ready(self) -> None:
        from throughline_site.core import journal
        from throughline_site.workspace import search

        journal.listen(search.index)

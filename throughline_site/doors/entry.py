"""Where every command starts. Hooks and the relay leave here before anything heavy is imported."""

import os
import sys

_LIGHT_COMMANDS = ("hook", "mcp")


def main() -> None:
    # Not setdefault: the shell of someone's own Django project may have it set.
    os.environ["DJANGO_SETTINGS_MODULE"] = "throughline_site.settings"
    name, *arguments = sys.argv[1:] or [""]
    if name == "hook" and "--help" not in arguments:
        from throughline_site.doors import hooks

        sys.exit(hooks.main(arguments))
    if name == "mcp":
        from throughline_site.doors import relay

        sys.exit(relay.main(arguments))
    from throughline_site.doors.cli.root import run

    run(sys.argv[1:])


def manage() -> None:
    """`manage.py`: as `throughline`, with Django's own commands besides."""
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name and name not in _LIGHT_COMMANDS and not name.startswith("-"):
        os.environ["DJANGO_SETTINGS_MODULE"] = "throughline_site.settings"
        from throughline_site.doors.cli.root import is_ours, refusing

        with refusing():
            is_djangos = not is_ours(name)
        if is_djangos:
            from django.core.management import execute_from_command_line

            return execute_from_command_line()
    return main()

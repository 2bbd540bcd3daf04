from argparse import REMAINDER
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from throughline_site.doors.cli.root import root, run


class Command(BaseCommand):
    help = "The same as `throughline init`."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("args", nargs=REMAINDER)

    def run_from_argv(self, argv: list[str]) -> None:
        run(["init", *argv[2:]])

    def handle(self, *args: str, **options: Any) -> None:
        root().main(["init", *args], standalone_mode=False)

"""Tells a person, through Apprise, that something needs them: its kind and its project, and nothing anyone wrote."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath

from django.db import transaction
from django.utils import timezone

from throughline_site.core import config, jobs
from throughline_site.core.files import read_json_object, write_private_json
from throughline_site.core.local import own_command
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.attention import attention
from throughline_site.workspace.models import Notice

SEND_SECONDS = 60
_MOST_OF_A_KIND = 50


def _path() -> Path:
    """In the home and not in a variable: the addresses hold secrets, and a relay may be what starts the server."""
    return config.home() / "notices.json"


def addresses() -> list[str]:
    return list(read_json_object(_path()).get("urls", []))


def set_addresses(urls: list[str]) -> None:
    import apprise

    for number, url in enumerate(urls, 1):
        if not apprise.Apprise().add(url):
            raise Invalid(f"Apprise does not understand address {number}; it takes URLs such as ntfy://TOPIC.")
    write_private_json(_path(), {"urls": urls})


def deliver(text: str) -> bool:
    import apprise

    return bool(apprise.Apprise(addresses()).notify(title="Throughline", body=text))


def request_if_needed() -> None:
    if addresses():
        needs = dict(_needs())
        for key in Notice.objects.filter(key__in=needs).values_list("key", flat=True):
            del needs[key]
        if needs:
            Notice.objects.bulk_create([Notice(key, text) for key, text in needs.items()], ignore_conflicts=True)
            jobs.request(send_unsent, 0)


def send_unsent(_subject: int) -> None:
    """The job. They are marked first: a notice that is lost is better than one that comes twice."""
    with transaction.atomic():  # so that no other machine takes any of them too
        unsent = dict(Notice.objects.filter(sent_at=None).order_by("key").values_list("key", "text"))
        Notice.objects.filter(key__in=unsent).update(sent_at=timezone.now())
    if unsent:
        lines = [text + f" ({times} of them)" * (times > 1) for text, times in Counter(unsent.values()).items()]
        # In a process of its own, so that the server does not carry Apprise's hundred plugins.
        subprocess.run([*own_command(), "notices", "--deliver"], input="\n".join(lines).encode(), timeout=SEND_SECONDS)


def _needs() -> Iterator[tuple[str, str]]:
    now = attention(None, _MOST_OF_A_KIND)
    for session in now.waiting:
        yield f"waiting {session.id} {session.asked_after}", f"A session is waiting for you in {_name(session.project)}"
    for key, run in now.halts:
        yield f"halt {key}", f"A build halted ({run.halt_cause}) in {_name(run.project.name)}"
    for blocker in now.blockers:
        yield f"blocker {blocker.pk}", f"A blocker was recorded in {_name(blocker.project.name)}"
    for decision in now.proposals:
        yield f"decision {decision.pk}", f"A decision was proposed in {_name(decision.project.name)}"
    for decision in now.due:
        yield f"due {decision.pk} {decision.revisit_on}", f"A decision is due in {_name(decision.project.name)}"
    for session, warning in now.warnings:
        if warning.kind != "compaction":  # it is over, and nothing can be done about it
            yield f"warning {warning.key}", f"A session has a {warning.kind} warning in {_name(session.project)}"


def _name(project: str) -> str:
    """No path, and nothing that a chat service would take for a mention or a link."""
    return "".join(letter for letter in PurePath(project).name if letter.isalnum() or letter in " -_")[:60]

"""The baseline: Daphne and one ORM statement for each request, with no protocol, guard, journal or index."""

import asyncio
import gc
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import django
from daphne.server import Server
from django.conf import settings
from django.db import connection, models

port, database = sys.argv[1:]
options = {"init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL"}
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database, "OPTIONS": options}}
)
django.setup()


class Row(models.Model):
    text = models.TextField()

    class Meta:
        app_label = "baseline"

    def __str__(self):
        return self.text


with connection.schema_editor() as editor:
    editor.create_model(Row)
Row.objects.create(text="first")
thread = ThreadPoolExecutor(1)


def answer(body):
    writes = json.loads(body)["method"] == "tools/call"
    row = Row.objects.create(text="entry") if writes else Row.objects.get(pk=1)
    return json.dumps({"result": {"id": row.pk, "text": row.text}}).encode()


async def app(scope, receive, send):
    body = await asyncio.get_running_loop().run_in_executor(thread, answer, (await receive())["body"])
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]})
    await send({"type": "http.response.body", "body": body})


gc.freeze()
Server(app, [f"tcp:{port}:interface=127.0.0.1"]).run()

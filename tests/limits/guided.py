"""Coverage-guided fuzzing of one reader: `python -m tests.limits.guided claude|codex|documents -max_total_time=60`.

It needs `pip install atheris`, which has wheels for few platforms, so the suite does not run it.
"""

import sys
import tempfile
from pathlib import Path

import atheris
import msgspec

from tests.support.documents import CLEAN

with atheris.instrument_imports(include=["sessions_app", "packages_app", "decisions_app"]):
    from decisions_app.documents.layout import kind_of
    from packages_app.designs.library import Library
    from packages_app.designs.lint import lint
    from packages_app.designs.reading import read
    from sessions_app.facts import Snapshot
    from sessions_app.providers import PROVIDERS
    from sessions_app.providers.base import File, Source
    from sessions_app.reading.session import read_source

READINGS = {path: read(path, kind_of(path), text.encode()) for path, text in CLEAN.items()}


def read_documents(content):
    for path in CLEAN:
        reading = read(path, kind_of(path), content)
        msgspec.json.encode([reading, lint(Library(list((READINGS | {path: reading}).values())))])


def read_transcript(provider, path, content):
    path.write_bytes(content)
    claim = PROVIDERS[provider].claim(path.parent.parent, [path.parent.name, path.name], str(path))
    file = File(str(path), len(content), 1.7e9, 0, *claim)
    indexed = read_source(Source(provider, claim.thread, "", [file], len(content), ""), None)
    assert "could not be read" not in indexed.problem
    if indexed.session:
        msgspec.msgpack.decode(indexed.session["snapshot"], type=Snapshot)


def main(reader, *options):
    with tempfile.TemporaryDirectory() as scratch:
        (corpus := Path(scratch, "corpus")).mkdir()
        transcripts = (Path(__file__).parents[1] / "data/sessions").glob(f"*/{reader}/**/*.jsonl")
        samples = [path.read_bytes()[:8000] for path in transcripts] or [text.encode() for text in CLEAN.values()]
        for number, sample in enumerate(samples):
            (corpus / str(number)).write_bytes(sample)
        (folder := Path(scratch, "project")).mkdir()
        path = folder / "rollout-a.jsonl"
        target = read_documents if reader == "documents" else lambda content: read_transcript(reader, path, content)
        atheris.Setup([sys.argv[0], str(corpus), "-timeout=10", "-rss_limit_mb=1024", *options], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

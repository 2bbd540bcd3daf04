"""Hand-written Markdown packages: one file, or a folder of them."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from throughline_site.core.arguments import MAX_TITLE
from throughline_site.workspace.moving.files import MARKDOWN, Files, Place, opening
from throughline_site.workspace.moving.front_matter import MarkdownFile, Part, read_file
from throughline_site.workspace.moving.incoming import Batch, Incoming, headed

NAME = "Markdown"
SECTIONS = {
    **dict.fromkeys(("goal", "goals", "objective", "description"), "goal"),
    **dict.fromkeys(("acceptance criteria", "acceptance", "done when", "definition of done"), "acceptance_criteria"),
    **dict.fromkeys(("out of scope", "non goals"), "out_of_scope"),
    **dict.fromkeys(("decisions made", "decisions"), "decisions_made"),
    **dict.fromkeys(("verification", "verification plan", "test plan"), "verification"),
}
_CRITERIA = re.compile(r"\b(definition of done|acceptance criteria)\b")  # with any words around them
_NO_PACKAGE = re.compile(r"(?i)readme|index|(.*[\W_])?template")
_AFTER_ID = re.compile(r"\s*[:—-]\s+")
_FIELD = re.compile(
    r"(?mi)^(?:[-*+] +)?[*_]{0,2}(id|status|priority|labels|tags|depends[ _-]on|parent|paths|owner|created)"
    r"[*_]{0,2}:[*_]{0,2}[ \t]+(.+)\n?"
)


def recognises(files: Files) -> bool:
    return any(name.lower().endswith(MARKDOWN) for name in files) or opening(files).startswith(("---\n", "---\r", "# "))


def read(files: Files) -> Batch:
    batch = Batch(is_partial=True)
    for name in in_natural_order(files):
        stem, is_alone = PurePosixPath(name).stem, len(files) == 1
        is_other = not name.lower().endswith(MARKDOWN) or (_NO_PACKAGE.fullmatch(stem) and not stem[0].isdigit())
        file = None if is_other and not is_alone else _with_fields(read_file(name, files[name], SECTIONS))
        if file and (file.fields.keys() & {"id", "status"} or any(part.name in SECTIONS for part in file.parts)):
            _package(batch.add("package", Place(name, 1), file.fields), file, stem)
        else:
            batch.notes.add("Files that are not packages were passed over", name)
    if not batch.records:
        raise Place(min(files), 1).refusal(
            "it is not a package", "give it an `id` or a `status` in front matter, or a `## Goal` section"
        )
    return batch


def in_natural_order(files: Files) -> list[str]:
    """The queue breaks ties by the order of arrival, so task 2 must come before task 10."""
    return sorted(files, key=lambda name: re.sub(r"[0-9]+", lambda number: number[0].zfill(12), name))


def _with_fields(file: MarkdownFile) -> MarkdownFile:
    """`Status: ready` lines under the title count as front matter."""

    def take(line: re.Match[str]) -> str:
        name = re.sub("[ -]", "_", line[1].lower())
        if name in file.fields:
            return line[0]
        file.fields[name] = line[2].replace("`", "").strip()
        return ""

    file.parts[0] = Part("", "", _FIELD.sub(take, file.parts[0].text).strip())
    return file


def _package(record: Incoming, file: MarkdownFile, stem: str) -> None:
    number = re.match(r"[0-9]+(\.[0-9]+)*(?=[-_ ][^\W\d]|$)|([^\W\d]+-)?[0-9]+(\.[0-9]+)*(?= - )", stem)
    record.identify("id", default=number[0] if number else stem)
    after_id = file.title.startswith(record.id) and _AFTER_ID.match(file.title, len(record.id))
    heading = file.title[after_id.end() :] if after_id else file.title
    record.values = {
        "title": record.title(heading or stem),
        **texts_of(file, SECTIONS),
        "priority": record.priority(),
        "labels": record.names("labels", "tags"),
        "paths_glob": record.names("paths", "paths_glob", limit=MAX_TITLE),
        "depends_on": [id for id in record.names("depends_on", "dependencies") if id.lower() not in ("none", "-")],
        "parent": record.text("parent").strip(),
        "created_at": record.moment("created", "created_at", "date"),
        "updated_at": record.moment("last_updated", "updated", "updated_at"),
        "closed_at": record.moment("closed", "closed_at"),
    }
    if heading and heading != record.values["title"]:
        record.rest["heading"] = heading
    record.set_status(record.text("status"), holder=record.text("assignee"))


def texts_of(file: MarkdownFile, sections: dict[str, str], main: str = "goal") -> dict[str, str]:
    """Each known section in its field. The others follow the `main` one, under their headings."""
    texts: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for part in file.parts:
        name = found[0] if (found := _CRITERIA.search(part.name)) else part.name
        field = sections.get(name, main)
        is_first = part.name in sections and not any(text for _, text in texts[field])
        texts[field].append(("" if is_first else part.heading, part.text))
    return {field: headed(*texts[field]) for field in dict.fromkeys(sections.values())}

"""Requirements, from a PRD or a spec-kit specification."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from decisions_app.documents.layout import PRD
from decisions_app.documents.outline import Outline

_ID = r"(N?FR)[-\u2010\u2011]([0-9]{1,6})(?![0-9])"
_DEFINITION = re.compile(rf"(\*\*|__)?{_ID}[\s.:—-]*(?(1)(.*?)\1)[\s.:—-]*(.*)", re.IGNORECASE)
_ACCEPTANCE = re.compile(r"[\s—*_-]{0,6}\bAcceptance(?: criteria)?(?: \([^()]*\))?[*_]{0,2}:[*_]{0,2}", re.IGNORECASE)
_SHORT_TITLE = 120


class Requirement(msgspec.Struct):
    id: str
    title: str
    text: str
    acceptance: str
    retired: bool
    path: str
    line: int

    @property
    def substance(self) -> tuple[str, str, str, bool]:
        return self.title, self.text, self.acceptance, self.retired


class Delta(msgspec.Struct):
    added: list[str]
    changed: list[str]
    removed: list[str]


def ids_in(text: str) -> list[str]:
    return list(dict.fromkeys(f"{kind.upper()}-{number}" for kind, number in re.findall(rf"(?i)\b{_ID}", text)))


def read_requirements(path: str, outline: Outline) -> Iterator[Requirement]:
    # spec-kit's ids restart in each feature.
    prefix = "" if path.lower() == PRD.lower() else f"{path.split('/')[-2]}/"
    sections = outline.sections if prefix else [outline.section("Requirements")]
    for line, bullet in (bullet for section in sections if section for bullet in section.bullets):
        found = _DEFINITION.fullmatch(bullet) or _DEFINITION.fullmatch(bullet.lstrip("*_"))
        if found and (found[1] or not prefix):
            text, acceptance = [*_ACCEPTANCE.split(found[5], maxsplit=1), ""][:2]
            title = (found[4] or "").strip(" .:")
            retired = bool(re.match(r"(?i)[*_(]+retired\b|retired\.?$", text)) or title.lower() == "retired"
            title = title or ("Retired" if retired else text[:_SHORT_TITLE])
            id = f"{prefix}{found[2].upper()}-{found[3]}"
            yield Requirement(id, title, text.strip(), acceptance.strip(), retired, path, line)


def compare(old: Iterable[Requirement], new: Iterable[Requirement]) -> Delta:
    """Retiring a requirement removes it."""
    before, after = ({one.id: one.substance for one in side if not one.retired} for side in (old, new))
    return Delta(
        added=[id for id in after if id not in before],
        changed=[id for id in after if before.get(id, after[id]) != after[id]],
        removed=[id for id in before if id not in after],
    )

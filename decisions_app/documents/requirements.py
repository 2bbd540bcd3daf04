"""Requirements, from a PRD or a spec-kit specification."""

import re
from collections.abc import Iterable, Iterator
from unicodedata import normalize

import msgspec

from decisions_app.documents.layout import PRD
from decisions_app.documents.outline import Outline

KINDS = ("FR", "NFR")
_ID = rf"({'|'.join(KINDS)})[-\u2010\u2011]([0-9]{{1,6}})(?![0-9])"
_AFTER_ID = r"[\s.:—-]{0,8}(?(1)(.*?)\1)[\s.:—-]{0,8}(.*)"
_DEFINITION = re.compile(rf"(\*\*|__)?{_ID}{_AFTER_ID}", re.IGNORECASE)
# spec-kit's authors insert FR-003a and FR-003.1.
_SPEC_DEFINITION = re.compile(rf"(\*\*|__)?(N?FR)-([0-9]{{1,6}}[a-z]?(?:\.[0-9]{{1,3}})?)(?(1)|:){_AFTER_ID}")
_RETIRED = re.compile(r"[*_(]+retired(\.[*_)]|[*_)]+(\.|\s*[—:(-]|$))|retired\.?$", re.IGNORECASE)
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
    if path.lower() == PRD.lower():
        return _defined(path, (one for section in outline.every_section("Requirements") for one in section.bullets))
    # At any depth. The ids restart in each feature.
    bullets = {line: text for section in outline.sections for line, text in section.bullets}
    prose = (line for section in outline.sections for line in section.prose if line.number not in bullets)
    nested = {line: found[1] for line, text in prose if (found := re.match(r"\s+[-*+]\s+(.*)", text))}
    return _defined(path, sorted((bullets | nested).items()), f"{path.split('/')[-2]}/")


def misplaced(path: str, outline: Outline) -> list[Requirement]:
    """What is written as a requirement of a PRD, but outside its Requirements."""
    known = {one.id for one in read_requirements(path, outline)}
    bullets = (one for section in outline.sections for one in section.bullets if one.text.startswith("**"))
    return [one for one in _defined(path, bullets) if one.id not in known]


def _defined(path: str, bullets: Iterable[tuple[int, str]], prefix: str = "") -> Iterator[Requirement]:
    pattern = _SPEC_DEFINITION if prefix else _DEFINITION
    for line, written in bullets:
        bullet = normalize("NFC", written)  # or saving on another system would count as a change
        if found := pattern.fullmatch(bullet) or pattern.fullmatch(bullet.lstrip("*_")):
            text, acceptance = [*_ACCEPTANCE.split(found[5], maxsplit=1), ""][:2]
            title = (found[4] or "").strip(" .:")
            retired = bool(_RETIRED.match(text)) or (title or text[:9]).lower() in ("retired", "*retired*")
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

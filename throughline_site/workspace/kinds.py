"""The kinds of record, by the names that callers use."""

from typing import Literal

from decisions_app.models import Decision, Document, Requirement
from packages_app.models import Discovery, Package, Section

RecordKind = Literal["package", "decision", "discovery", "section", "requirement", "document"]

# The search index numbers them by position, so a new kind goes last.
RECORDS: dict[str, type[Package | Decision | Discovery | Section | Requirement | Document]] = {
    model.KIND: model for model in (Package, Decision, Discovery, Section, Requirement, Document)
}

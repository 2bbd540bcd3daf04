"""Decides which package a new commit belongs to, and keeps that. No git."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import PurePath

from django.db import transaction
from django.db.models import Q

from gates_app.models import Build
from packages_app.claims import in_project
from packages_app.models import Claim, Package
from throughline_site.core.globs import covers, is_for_tests
from throughline_site.core.models import Checkout
from throughline_site.workspace.models import Link, LinkedFile, Work
from throughline_site.workspace.thread.facts import Change, Commit
from throughline_site.workspace.thread.matching import Records, Tie, pack

MOST_FILES = 300  # of one commit
# Agents often finish a package first, and they or a person commit afterwards.
LATE_COMMIT = timedelta(hours=12)


class Recorder:
    """`paths_to_read` says what to ask git about the commit; `record` takes the answer."""

    def __init__(self, project_id: int, commit: Commit) -> None:
        self.project_id, self.commit = project_id, commit
        self.at = moment(commit.committed_at)
        self.links = Link.objects.filter(project=project_id, commit=commit.id)
        self.paths = list(commit.files)[:MOST_FILES]
        self.is_known = self.links.exists()
        self.owners = {} if self.is_known else self._owners()

    def paths_to_read(self) -> list[str]:
        if self.is_known:
            return []
        recorded = LinkedFile.objects.filter(link__project=self.project_id, path__in=self.paths)
        return list({*self.owners, *recorded.values_list("path", flat=True)})

    @transaction.atomic
    def record(self, changes: Sequence[Change]) -> None:
        if self.is_known or self.links.exists():  # another machine's sweep may have come first
            if self.commit.build:  # a branch that was linked as it grew has now been judged
                self.links.filter(package=self._built()).update(build=self.commit.build, how="build")
            return
        records = Records(self.project_id, (change.path for change in changes))
        ties: dict[str, Tie] = {}
        files: list[tuple[str, Change]] = []
        for change in changes:
            owner, repeated = self.owners.get(change.path), records.repeated_by(self.commit, change)
            is_squash = any(one.tie.package != (owner and owner.package) for one in repeated)
            is_squash |= bool(repeated and owner and owner.how == "trailer")
            if owner and (owner.how == "build" or not is_squash):
                ties[owner.package] = owner
                files.append((owner.package, change))
            else:
                ties = {one.tie.package: one.tie for one in repeated} | ties
        for key in self.commit.packages:
            tie = ties.get(key) or self._by_trailer(key)
            ties[key] = tie._replace(how="trailer") if tie.inferred else tie
        links = {key: _link(self.project_id, self.commit, tie) for key, tie in ties.items()}
        Link.objects.bulk_create(links.values())
        LinkedFile.objects.bulk_create(
            LinkedFile(link=links[key], path=one.path, blob=one.blob, added=pack(one.added), removed=pack(one.removed))
            for key, one in files
        )

    def _built(self) -> str:
        return Build.objects.values_list("package__key", flat=True).get(pk=self.commit.build or 0)

    def _owners(self) -> dict[str, Tie]:
        commit = self.commit
        if commit.build and commit.packages in ([], [key := self._built()]):
            return dict.fromkeys(self.paths, self._by_trailer(key)._replace(how="build", build=commit.build))
        if commit.packages:
            return dict.fromkeys(self.paths, self._by_trailer(commit.packages[0])) if len(commit.packages) == 1 else {}
        return self._inferred() if commit.made_here else {}

    def _by_trailer(self, key: str) -> Tie:
        claims = Claim.objects.filter(package__project=self.project_id, package__key=key, started_at__lte=self.at)
        claim = claims.filter(Q(ended_at=None) | Q(ended_at__gte=self.at - LATE_COMMIT)).order_by("pk").last()
        return Tie(key, "trailer", False, claim.pk if claim else None)

    def _inferred(self) -> dict[str, Tie]:
        recent = Claim.objects.filter(in_project(self.project_id), started_at__lte=self.at)
        recent = recent.filter(Q(ended_at=None) | Q(ended_at__gte=self.at - LATE_COMMIT))
        edited = dict(Work.objects.filter(claim__in=recent).values_list("claim", "edited"))
        held_or_editing = Q(ended_at=None) | Q(ended_at__gte=self.at) | Q(pk__in=[pk for pk in edited if edited[pk]])
        possible = recent.filter(held_or_editing).exclude(holder__startswith=Package.BUILD_HOLDER)
        claims = list(possible.select_related("package"))
        owners = {path: tie for path in self.paths if (tie := self._claimant(path, claims, edited))}
        # One that is mostly about other files, such as a change across the repository, only passes through.
        beside = [path for path in self.commit.files if path not in owners and not is_for_tests(path)]
        if len(beside) > len(owners) != MOST_FILES:
            return {}
        if len(ties := set(owners.values())) == 1:  # tests are always in scope, as for drift
            owners = dict.fromkeys(filter(is_for_tests, self.paths), ties.pop()) | owners
        return owners

    def _claimant(self, path: str, claims: list[Claim], edited: dict[int, dict[str, float]]) -> Tie | None:
        held = [claim for claim in claims if claim.ended_at is None or claim.ended_at >= self.at]
        here = [claim for claim in held if self._is_here(claim)]
        editors = [claim for claim in claims if self._has_edits(claim, path, edited.get(claim.pk, {}))]
        # An agent that claimed in the main checkout may have made a worktree since; not so the other way round.
        possible = here or [claim for claim in held if claim.place in self._checkouts]
        covering = [claim for claim in possible if self._covers(claim, path)]
        if len(editors) == 1 and editors != covering:
            # Edits through a shell are not seen, so another session's claim on the file leaves it open.
            is_alone = editors[0] in covering or all(claim.session == editors[0].session for claim in covering)
            return Tie(editors[0].package.key, "edits", True, editors[0].pk) if is_alone else None
        if len(covering) > 1:
            covering = [claim for claim in covering if claim.branch and claim.branch == self.commit.branch]
            covering = covering if all(claim.branch for claim in possible) else []
        return Tie(covering[0].package.key, "claim", True, covering[0].pk) if len(covering) == 1 else None

    @cached_property
    def _checkouts(self) -> set[str]:
        return set(Checkout.objects.filter(project=self.project_id).values_list("path", flat=True))

    def _is_here(self, claim: Claim) -> bool:
        """A claim that came with no place may be anywhere. A removed worktree is still known by its branch."""
        if self.commit.worktree and claim.worktree:
            return claim.place == self.commit.worktree
        return not claim.branch or claim.branch == self.commit.branch

    def _covers(self, claim: Claim, path: str) -> bool:
        declared = claim.package.paths_glob
        return covers(declared, path) if declared else self._is_here(claim)

    def _has_edits(self, claim: Claim, path: str, edited: dict[str, float]) -> bool:
        """Edits that its session made under the claim, and that no commit has taken yet."""
        at = edited.get(str(PurePath(self.commit.worktree or claim.worktree, path)))
        if at is None or at > self.commit.committed_at:
            return False
        taken = LinkedFile.objects.filter(link__project=self.project_id, path=path, link__at__gte=moment(at))
        return not taken.exists()


def record_trailers(project_id: int, commits: Sequence[Commit]) -> None:
    """For a long history, whose lines it would take minutes to read."""
    links = [_link(project_id, commit, Tie(key, "trailer", False)) for commit in commits for key in commit.packages]
    Link.objects.bulk_create(links, batch_size=500, ignore_conflicts=True)


def _link(project_id: int, commit: Commit, tie: Tie) -> Link:
    return Link(
        project_id=project_id,
        package=tie.package,
        how=tie.how,
        claim_id=tie.claim,
        build_id=tie.build,
        commit=commit.id,
        subject=commit.subject,
        author=commit.author,
        authored_at=commit.authored_at,
        at=moment(commit.committed_at),
    )


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), 2**35), UTC)

"""Opens a pull request through `gh` or `glab`, or updates the one that is open. Nothing here merges."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from throughline_site.core.branches import git
from throughline_site.core.markdown import clip
from throughline_site.core.refusals import Invalid

NETWORK_SECONDS = 120
MAX_TITLE = 255  # GitLab refuses more, and GitHub more than 256
_ARGUMENT_BYTES = 130_000  # Linux starts no program with an argument over 128 KiB


class PullRequest(NamedTuple):
    branch: str
    base: str
    title: str
    body: str


class ForgeFailed(Invalid):
    pass


class GitHub:
    program, host = "gh", "github"

    def find(self, root: Path, request: PullRequest) -> tuple[str, str] | None:
        where = f"--head={request.branch}", f"--base={request.base}", "--limit=500"  # it would stop at 30
        listed = _listed(root, "gh", "pr", "list", *where, "--state=open", "--json=number,url,isCrossRepository")
        # --head matches by name alone, so it also finds strangers' forks.
        return next(((str(one["number"]), one["url"]) for one in listed if not one["isCrossRepository"]), None)

    def create(self, root: Path, request: PullRequest) -> str:
        where = f"--head={request.branch}", f"--base={request.base}"
        return _run(root, "gh", "pr", "create", *where, f"--title={request.title}", "--body-file=-", sent=request.body)

    def update(self, root: Path, number: str, address: str, request: PullRequest) -> None:
        """Not `pr edit`, which before gh 2.82.1 asks for a field that GitHub has withdrawn, and fails."""
        parts = urlsplit(address)
        route = f"repos{parts.path.rpartition('/pull/')[0]}/pulls/{number}"
        options = "--method=PATCH", f"--hostname={parts.hostname}", "--input=-"
        _run(root, "gh", "api", route, *options, sent=json.dumps({"body": request.body}))


class GitLab:
    program, host = "glab", "gitlab"

    def find(self, root: Path, request: PullRequest) -> tuple[str, str] | None:
        where = f"--source-branch={request.branch}", f"--target-branch={request.base}"
        listed = _listed(root, "glab", "mr", "list", *where, "--per-page=100", "--output=json")
        ours = (one for one in listed if one["source_project_id"] == one["target_project_id"])
        return next(((str(one["iid"]), one["web_url"]) for one in ours), None)

    def create(self, root: Path, request: PullRequest) -> str:
        where = f"--source-branch={request.branch}", f"--target-branch={request.base}"
        text = f"--title={request.title}", _description(request)
        return _run(root, "glab", "mr", "create", *where, *text, "--yes")

    def update(self, root: Path, number: str, address: str, request: PullRequest) -> None:
        _run(root, "glab", "mr", "update", number, _description(request))


def open_pull_request(root: Path, request: PullRequest) -> str | None:
    """Its address, or None if no installed program serves origin. The branch must have been pushed."""
    host = re.sub(r"^(\w+://)?([^/@]*@)?|[:/].*", "", git(root, "config", "remote.origin.url")).lower()
    request = request._replace(title=clip(request.title, MAX_TITLE))
    forges: list[GitHub | GitLab] = [GitHub(), GitLab()]
    named = [forge for forge in forges if forge.host in host]
    for forge in named or forges:
        if not shutil.which(forge.program):
            continue
        try:
            existing = forge.find(root, request)
        except ForgeFailed:
            if named:
                raise
            continue  # a company's own host may be of either kind, or of neither
        if existing:
            forge.update(root, *existing, request)
            return existing[1]
        printed = forge.create(root, request)
        return next(reversed(re.findall(r"https?://\S+", printed)), printed.strip())
    return None


def _description(request: PullRequest) -> str:
    return "--description=" + request.body.encode()[:_ARGUMENT_BYTES].decode(errors="ignore")


def _address_of_origin(root: Path) -> str:
    """Without a token that it may hold, since any user can read a command line."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", git(root, "remote", "get-url", "origin"))


def _may_aim_elsewhere(root: Path) -> bool:
    """In a fork both programs prefer `upstream`, or the parent that `gh repo set-default` noted on origin."""
    settings = git(root, "config", "--local", "--list")
    has_default = re.search(r"(?m)^remote\.origin\.(gh|glab)-resolved[\w-]*=.*/", settings)
    return bool(has_default) or git(root, "remote").split() != ["origin"]


def _listed(root: Path, *command: str) -> list[dict[str, str]]:
    try:
        return list(json.loads(_run(root, *command)) or [])
    except ValueError:
        raise ForgeFailed(f"{' '.join(command[:3])} did not answer in JSON; upgrade it.") from None


def _run(root: Path, *command: str, sent: str = "") -> str:
    name = " ".join(command[:3])
    if command[1] != "api" and _may_aim_elsewhere(root):  # a route names its repository itself
        command = (*command, f"--repo={_address_of_origin(root)}")
    try:
        done = subprocess.run(command, cwd=root, input=sent.encode(), capture_output=True, timeout=NETWORK_SECONDS)
    except subprocess.TimeoutExpired:
        raise ForgeFailed(f"{name} did not finish in {NETWORK_SECONDS} seconds.") from None
    if done.returncode:
        raise ForgeFailed(f"{name} failed: {clip(' '.join(done.stderr.decode(errors='replace').split()), 400)}")
    return done.stdout.decode(errors="replace")

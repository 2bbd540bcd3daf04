"""Pushes a branch and opens its pull request. Both are safe to repeat, and nothing is forced or merged."""

from pathlib import Path

from gates_app import forges
from throughline_site.core.branches import git


def publish(root: Path, commit: str, request: forges.PullRequest) -> tuple[bool, str]:
    """Whether it was pushed, and the pull request's address if a program here serves origin."""
    if "origin" not in git(root, "remote").split():
        return False, ""
    # By commit, so that what was judged is what is published, wherever the branch has been moved since.
    # A pre-push hook would run unconfined, in the user's working tree.
    git(
        root,
        "push",
        "--quiet",
        "--no-verify",
        "origin",
        f"{commit}:refs/heads/{request.branch}",
        seconds=forges.NETWORK_SECONDS,
    )
    return True, forges.open_pull_request(root, request) or ""

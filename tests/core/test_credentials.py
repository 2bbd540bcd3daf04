from datetime import timedelta

import pytest
from django.utils import timezone

from throughline_site.core import credentials
from throughline_site.core.models import LoginLink, Token
from throughline_site.core.refusals import NotFound
from throughline_site.core.services import create_token, list_tokens, revoke_token


def test_a_token_fixes_project_and_role_and_is_stored_hashed(owner):
    secret = create_token(owner, "human").token

    caller = credentials.caller_with(secret, "mcp")

    assert (caller.project_id, caller.role) == (owner.project_id, "human")
    assert secret not in str(list(Token.objects.values()))


def test_a_revoked_token_opens_nothing(owner):
    made = create_token(owner)

    revoke_token(owner, made.id)

    assert credentials.caller_with(made.token, "mcp") is None
    assert list_tokens(owner).results[0].revoked_at


def test_another_projects_token_cannot_be_revoked(owner, stranger):
    theirs = create_token(stranger._replace(role=owner.role))

    with pytest.raises(NotFound):
        revoke_token(owner, theirs.id)


def test_a_login_link_works_once(db):
    secret = credentials.issue_login_path().split("/")[2]

    assert [bool(credentials.redeem_login(secret, "A browser")) for _ in range(2)] == [True, False]


def test_a_login_link_expires(db):
    secret = credentials.issue_login_path().split("/")[2]
    LoginLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    assert not credentials.redeem_login(secret, "A browser")

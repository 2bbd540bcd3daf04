import jsonschema
import pytest
from django.test import Client
from drf_spectacular.validation import validate_schema

from tests.support.sandbox import CRITERIA
from throughline_site.core.operations import all_operations
from throughline_site.core.services import create_token


class Api(Client):
    def send(self, method, path, body=None):
        response = getattr(self, method)(f"/api/{path}", *[body or {}, "application/json"] * (method != "get"))
        return response.status_code, response.json()


@pytest.fixture
def api(owner):
    return Api(headers={"Authorization": f"Bearer {create_token(owner, 'human').token}"})


@pytest.fixture
def schema(api):
    return api.get("/api/schema/", headers={"Accept": "application/json"}).json()


def test_a_package_is_made_edited_committed_and_logged(api):
    assert api.send("post", "packages/", {"id": "007", "title": "T"})[0] == 201
    assert api.send("patch", "packages/007/", {"acceptance_criteria": CRITERIA, "expected_version": 1})[0] == 200
    assert api.send("post", "packages/007/commit/")[1]["status"] == "ready"
    assert api.send("post", "packages/007/log/", {"entry": "Hello"})[1]["actor"] == "human"
    assert [change["door"] for change in api.send("get", "history/package/007/")[1]["results"]] == ["rest"] * 3


def test_pages_keep_their_filter(api, make_package):
    for status in ("ready", "draft", "ready", "ready"):
        make_package(status)

    first = api.send("get", "packages/?status=ready&limit=2")[1]
    second = api.get(first["next"]).json()

    assert [row["id"] for row in first["results"] + second["results"]] == ["p1", "p3", "p4"]
    assert second["next"] is None


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code"),
    [
        ("get", "packages/?colour=red", None, 400, "invalid"),
        ("get", "packages/?cursor=1.2", None, 400, "invalid"),
        ("get", "packages/?limit=0", None, 400, "invalid"),
        ("get", "decisions/" + "9" * 30 + "/", None, 400, "invalid"),
        ("get", "packages/ghost/", None, 404, "not_found"),
        ("get", "nothing/", None, 404, "not_found"),
        ("post", "packages/", "{", 400, "invalid"),
        ("post", "packages/", "[1]", 400, "invalid"),
        ("post", "packages/", {"id": "p1", "title": "T"}, 409, "conflict"),
        ("patch", "packages/p1/", {"id": "other"}, 400, "invalid"),
        ("patch", "packages/p1/?goal=G", None, 400, "invalid"),
        ("post", "packages/p1/reopen/", None, 409, "wrong_state"),
        ("delete", "packages/p1/", None, 405, "invalid"),
    ],
)
def test_a_refusal_has_its_status_and_code(api, make_package, method, path, body, status, code):
    make_package()

    answer = api.send(method, path, body)

    assert (answer[0], answer[1]["code"]) == (status, code)


def test_a_token_is_needed_and_fixes_the_role(owner):
    agent = Api(headers={"Authorization": f"Bearer {create_token(owner).token}"})

    assert Api().send("get", "packages/")[0] == 401
    assert Api().get("/api/schema/").status_code == 401
    assert agent.send("post", "decisions/1/ratify/")[0] == 403


def test_the_schema_is_valid_and_has_every_route(schema):
    validate_schema(schema)

    described = {entry["operationId"] for methods in schema["paths"].values() for entry in methods.values()}
    assert described == {name for name, operation in all_operations().items() if operation.route}


@pytest.mark.parametrize("path", ["packages/?brief=true", "learnings/"])
def test_brief_rows_and_null_fields_match_the_schema(api, schema, make_package, path):
    make_package()
    described = schema["paths"][f"/api/{path.partition('?')[0]}"]["get"]["responses"]["200"]

    jsonschema.validate(api.get(f"/api/{path}").json(), described["content"]["application/json"]["schema"])


def test_answers_match_the_schema(api, schema, make_package):
    make_package("in-progress")
    api.send("post", "decisions/", {"title": "T", "context": "C", "decision": "D", "revisit_on": "2027-06-01"})
    api.send("post", "discoveries/", {"kind": "risk", "title": "T", "body": "B"})

    for path in ("packages", "decisions", "discoveries", "context", "packages/{package_id}/log"):
        described = schema["paths"][f"/api/{path}/"]["get"]["responses"]["200"]["content"]["application/json"]
        jsonschema.validate(api.send("get", path.format(package_id="p1") + "/")[1], described["schema"])


@pytest.mark.parametrize("name", [name for name, one in all_operations().items() if one.reads and "POST" in one.route])
def test_a_read_that_is_posted_takes_its_arguments_from_the_body(api, schema, name):
    path = f"{all_operations()[name].route.split()[1]}/"

    status, answer = api.send("post", path, {"surplus": 1})

    assert (status, "surplus" in str(answer)) == (400, True)
    assert schema["paths"][f"/api/{path}"]["post"]["parameters"] == []

"""Schemathesis against a real server. With FUZZ_ROUNDS over 1 it also tries every bound of the schema."""

import json
import subprocess
import sys
from pathlib import Path

from tests.limits.fuzzing import KNOWN, ROUNDS, SEED, faults_logged
from tests.support.sandbox import Http

CHECKS = "not_a_server_error,response_schema_conformance,content_type_conformance"


def with_known_values(schema, known, name=""):
    """So that many requests name a record that exists."""
    if "properties" in schema:
        fields = schema["properties"].items()
        return schema | {"properties": {one: with_known_values(field, known, one) for one, field in fields}}
    if "items" in schema:
        return schema | {"items": with_known_values(schema["items"], known, name)}
    values = {"integer": (1, 2, 3), "string": known.get(name)}.get(schema.get("type"))
    return {"anyOf": [{"enum": list(values)}, schema]} if values and "enum" not in schema else schema


def test_no_request_causes_a_server_error_or_an_answer_outside_the_schema(stocked):
    token = stocked.tokens["human"]
    _, document = Http(stocked.port, token).send("GET", "/api/schema/?format=json")
    for path, methods in document["paths"].items():
        known = KNOWN | ({"id": (stocked.session,)} if path.startswith("/api/sessions") else {})
        for entry in methods.values():
            for holder in (*entry.get("parameters", ()), *entry.get("requestBody", {}).get("content", {}).values()):
                holder["schema"] = with_known_values(holder["schema"], known, holder.get("name", ""))
    (stocked.root / "schema.json").write_text(json.dumps(document))
    options = {
        "url": f"http://127.0.0.1:{stocked.port}",
        "header": f"Authorization: Bearer {token}",
        "checks": CHECKS,
        "phases": "fuzzing" if ROUNDS == 1 else "coverage,fuzzing",
        "max-examples": 4 * ROUNDS,
        "seed": SEED,
        "generation-database": "none",
        "suppress-health-check": "all",
        "max-redirects": 0,
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", "schema.json", "--no-shrink"]
    command += [f"--{name}={value}" for name, value in options.items()]

    done = subprocess.run(command, cwd=stocked.root, env=stocked.env, capture_output=True, text=True)

    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert f"Tested: {sum(map(len, document['paths'].values()))}" in done.stdout
    assert not faults_logged(stocked)

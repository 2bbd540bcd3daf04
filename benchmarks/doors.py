"""An operation through each door that offers it. Every call is checked to have succeeded."""

import json
import re
from functools import cached_property
from urllib.parse import urlencode

from benchmarks.measure import run_module
from tests.support.sandbox import Http

MCP, STDIO, REST, FORM, COMMAND = "MCP", "MCP, stdio", "REST", "Form", "Command"


def inside():
    from throughline_site.core.operations import all_operations

    declared = {
        name: {"required": one.schema.get("required", []), "tool_for": sorted(one.tool_for)}
        | {field: getattr(one, field) for field in ("route", "form", "command")}
        for name, one in all_operations().items()
    }
    print(json.dumps(declared))


def post_form(browser, path, fields, **headers):
    token = re.search(r"throughline_csrf=(\w+)", browser.headers["Cookie"])[1]
    headers |= {"Content_Type": "application/x-www-form-urlencoded", "X_CSRFToken": token}
    status, answer = browser.send("POST", path, urlencode(fields, doseq=True).encode(), **headers)
    assert status in (200, 204, 302), (path, status, answer)


class Doors:
    def __init__(self, box, session, stack):
        self.box, self.session, self.stack = box, session, stack
        self.declared = json.loads(run_module(box, "benchmarks.doors"))
        self.tokens = {role: box.ok("token", "--role", role) for role in ("agent", "human")}
        self.through = {MCP: self.mcp, STDIO: self.stdio, REST: self.rest, FORM: self.form, COMMAND: self.command}
        self.connect()

    def connect(self):
        """Anew, since the server closes a connection that has been idle."""
        port, session = self.box.port, self.session
        self.clients = {role: Http(port, token, X_Throughline_Session=session) for role, token in self.tokens.items()}
        self.browser = self.box.browser()

    @cached_property
    def relays(self):
        started = {role: self.box.relay("--role", role, CLAUDE_CODE_SESSION_ID=self.session) for role in self.tokens}
        for relay in started.values():
            self.stack.enter_context(relay).initialize()
        return started

    def offering(self, name):
        fields = {MCP: "tool_for", STDIO: "tool_for", REST: "route", FORM: "form", COMMAND: "command"}
        return [door for door, field in fields.items() if self.declared[name][field]]

    def mcp(self, name, arguments):
        return self.clients[self.declared[name]["tool_for"][0]].call(name, **arguments)

    def stdio(self, name, arguments):
        return self.relays[self.declared[name]["tool_for"][0]].call(name, **arguments)

    def rest(self, name, arguments):
        method, route = self.declared[name]["route"].split()
        path, sent = (
            f"/api/{route.format(**arguments)}/",
            {k: v for k, v in arguments.items() if f"{{{k}}}" not in route},
        )
        request = (f"{path}?{urlencode(sent)}", None) if method == "GET" else (path, sent)
        status, answer = self.clients["human"].send(method, *request)
        assert status in (200, 201), (name, status, answer)
        return answer

    def form(self, name, arguments):
        post_form(self.browser, f"/p/1/do/{name}/", arguments, HX_Request="true")

    def command(self, name, arguments):
        words, piped = self.declared[name]["command"].split(), ""
        for field, value in arguments.items():
            values = value if isinstance(value, list) else [value]
            if isinstance(values[0], dict):
                words, piped = [*words, "-"], json.dumps(values)
            elif field in self.declared[name]["required"]:
                words += values
            else:
                words += [f"--{field.replace('_', '-')}={one}" for one in values]
        return self.box.json(*words, stdin=piped)

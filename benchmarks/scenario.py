"""Legal calls of the operations, by feature. `timed` goes through the door that is being measured; `made` prepares."""

from tests.support.sandbox import CRITERIA

QUERIES = ("order", "order invoice ledger", "invo", "nothing matches this")
DECISION = {"title": "Round once", "context": "Totals differ.", "decision": "Round each total once."}
FINDING = {"kind": "risk", "title": "Rates change", "body": "They are set each April."}


def read_the_bus(timed, made, id, known):
    """It goes first, while the empty project still is."""
    made("patch_state", section="latest_activity", content=id)
    timed("get_context")
    for kind in ("package", "ready", "decision", "discovery"):
        timed("list_records", kind, kind=kind)
    timed("list_records", "by label", kind="package", label="order")
    for name in ("list_packages", "list_ready", "list_decisions", "list_discoveries", "list_sections"):
        timed(name)
    timed("get_record", kind="package", id=known["package"])
    timed("get_history", kind="package", id=known["package"])
    timed("get_package", id=known["package"])
    timed("list_log", package_id=known["package"])
    timed("get_decision", id=1)
    timed("get_discovery", id=1)
    timed("get_section", section="latest_activity")
    timed("take_news")


def write_packages(timed, made, id, known):
    second = {"id": f"{id}b", "title": "Show tax", "depends_on": [id], "acceptance_criteria": CRITERIA}
    timed("create_package", id=id, title="Charge tax", priority=0, labels=["bench"])
    timed("create_plan", packages=[second])
    timed("update_package", id=id, acceptance_criteria=CRITERIA)
    timed("commit_package", id=id)
    timed("redraft_package", id=id)
    timed("commit_plan", ids=[id, f"{id}b"])
    timed("triage_package", id=id, labels=["bench", "more"])
    timed("claim_next")
    timed("append_log", package_id=id, entry="Began")
    timed("update_package_field", id=id, field="verification", value="pytest")
    timed("release_package", id=id)
    for status in ("in-progress", "done"):
        timed("set_package_status", id=id, new_status=status)
    timed("reopen_package", id=id)
    timed("abandon_package", id=id, reason="Measured")
    made("abandon_package", id=f"{id}b", reason="Measured")
    timed("add_package", title="Think about tax")
    timed("queue_package", title="Print tax", acceptance_criteria=CRITERIA)


def write_records(timed, made, id, known):
    timed("patch_state", section="latest_activity", content=id)
    timed("record_discovery", **FINDING)
    timed("resolve_discovery", id=made("record_discovery", **FINDING)["id"], resolution="Gone")
    found = made("record_discovery", **FINDING)["id"]
    timed("absorb_discovery", discovery_id=found, into_kind="package", into_id=known["package"])
    timed("propose_decision", **DECISION)
    old, new, other = (made("propose_decision", **DECISION)["id"] for _ in range(3))
    timed("update_decision", id=new, title="Round last")
    timed("ratify_decision", id=new)
    timed("reaffirm_decision", id=new, revisit_on="6 months")
    timed("reject_decision", id=other)
    timed("supersede_decision", old_id=old, new_id=new)
    timed("save_answer", skill="prd-author", header="Users", question="Who?", answer="One person.")
    timed("save_draft_document", skill="prd-author", text="# Product Requirements")
    timed("get_draft", skill="prd-author")
    timed("list_drafts")
    timed("discard_draft", skill="prd-author")


def search(timed, made, id, known):
    for query in QUERIES:
        timed("search", query, query=query)


def read_sessions(timed, made, id, known):
    for name in ("look_at_sessions", "list_sessions", "list_all_sessions", "get_usage", "get_plan_limits"):
        timed(name)
    for name in ("get_session", "get_session_report"):
        timed(name, id=known["session"])
    timed("report_session_signal", label="Working")


def read_the_design(timed, made, id, known):
    for name in ("list_documents", "list_findings", "list_requirements", "list_coverage", "get_design_brief"):
        timed(name)
    timed("get_document", id=1)
    timed("sync_documents")


def read_builds(timed, made, id, known):
    for name in ("get_build_status", "get_build_report", "list_runs", "list_learnings"):
        timed(name)
    timed("plan_build", ids=[known["tdd"]])


def catch_up(timed, made, id, known):
    timed("get_digest", since="7d")
    timed("why", path="src/part1/file1.py:5")


def read_everything(timed, made, id, known):
    for name in ("get_state", "trace", "get_guide"):
        timed(name)


def administer(timed, made, id, known):
    timed("revoke_token", id=made("create_token")["id"])
    timed("invite", person=f"person-{id}")
    for name in ("create_token", "list_tokens", "list_devices", "list_members", "list_invitations"):
        timed(name)
    for name in ("list_workers", "list_failed_jobs"):
        timed(name)


THE_BUS = {"Read the bus": read_the_bus, "Write a package": write_packages, "Write another record": write_records}
FEATURES = THE_BUS | {
    "Search": search,
    "Read sessions and usage": read_sessions,
    "Read the design": read_the_design,
    "Read builds": read_builds,
    "The digest, and `why`": catch_up,
    "List the whole project": read_everything,
    "Tokens, people and workers": administer,
}

"""docs/json.md is the contract: each command prints the fields that it lists, and no other."""

import json
import sys

from llmaz_migrate.model import kinds
from tests.docs.pages import names_by_row
from tests.releases.scenarios import chart, settings

KINDS = names_by_row("docs/json.md", "# JSON output")
INNER = names_by_row("docs/json.md", "## Objects inside them")


def check_inner(value, seen):
    for name, inner in value.items():
        for each in inner if isinstance(inner, list) else [inner]:
            if name in INNER and isinstance(each, dict):
                waits = each.get("type") in ("wait", "task", "note")
                assert each.keys() == ({"type", "text"} if waits else INNER[name]), name
                seen.add(name)
                check_inner(each, seen)


def test_every_command_prints_the_documented_fields(cluster, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text("leaderWorkerSet: {enable: true}\n")
    cluster.client.create(kinds.SECRET.new("lws-webhook-server-cert", "default"))
    cluster.helm("install", "other", chart("1.0.0", settings("other")))
    documents = []
    for code, *command in [
        (0, "validate", "move-lws"),
        (0, "list"),
        (0, "list", "--all-contexts", "--offline"),
        (0, "values", values, "--to=v0.1.3"),
        (0, "plan"),
        (0, "runbook", "--to=v0.1.4"),
        (0, "job"),
        (0, "upgrade", "other", chart("1.1.0", settings("other", a="b")), "--check"),
        (4, "plan", "--check", "--all-contexts"),
        (0, "apply", "--dry-run"),
        (3, "apply", "--yes", "--to-namespace=default"),
        (0, "apply", "--yes", "--until=protect"),
        (0, "status"),
        (0, "rollback", "--yes"),
        (0, "report"),
        (0, "verify"),
        (0, "forget", "--yes"),
    ]:
        # In a new interpreter, since a forked command would hide an import that it lacks or that is circular.
        done = cluster.run(sys.executable, "-m", "llmaz_migrate", *command, "--output=json", expect=code)
        documents += [json.loads(done.stdout), *map(json.loads, done.stderr.splitlines())]

    inner = set()
    for document in documents:
        assert document["format"] == 1
        assert document.keys() - {"format", "kind"} == KINDS[document["kind"]]
        check_inner(document, inner)
    assert {document["kind"] for document in documents} == KINDS.keys()
    assert inner == INNER.keys() - {"custom_resources"}  # a move has no trial; tests/guard reads them

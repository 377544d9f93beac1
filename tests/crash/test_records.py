"""Saved plans, the journal's life, and what must never be shown."""

import base64
import json
import random

import pytest

from llmaz_migrate.api import Migrator, Refused, SavedPlan, load
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import findings
from tests.crash.moves import TARGET, lives_only_in
from tests.crash.tool import run
from tests.support.cluster import STEADY, lws_deployment, with_flags

PASSWORD = "correct-horse-battery-staple"
WINDOW = 20  # characters of a secret that count as a leak


def using(secrets):
    """An edit that gives lws these Secrets, by name."""

    def edit(objects):
        with_flags(*STEADY)(objects)
        container = lws_deployment(objects)["spec"]["template"]["spec"]["containers"][0]
        container["envFrom"] = [{"secretRef": {"name": name}} for name in secrets]
        for name, value in secrets.items():
            data = {"VALUE": base64.b64encode(value).decode()}
            objects.insert(objects.index(lws_deployment(objects)), kinds.SECRET.new(name, lws.HOME, data=data))

    return edit


def pieces_of_secrets(cluster):
    """Of every Secret's values and of the kubeconfig's, plain and in base64."""
    config = json.loads(cluster.kubeconfig.read_text())
    token, authority = (
        config["users"][0]["user"]["token"],
        config["clusters"][0]["cluster"]["certificate-authority-data"],
    )
    stored = [value for secret in cluster.client.list(kinds.SECRET) for value in secret.get("data", {}).values()]
    texts = [token, authority, *stored, *(base64.b64decode(value).decode("latin-1") for value in (authority, *stored))]
    return {text[start : start + WINDOW] for text in texts for start in range(len(text) - WINDOW + 1)}


def leaks(text, pieces):
    return {text[start : start + WINDOW] for start in range(len(text))} & pieces


def test_no_key_token_or_certificate_is_in_any_output(make_cluster, tmp_path):
    cluster, saved = make_cluster(using({"password": PASSWORD.encode()})), tmp_path / "saved.json"
    shown, pieces = {}, set()

    def both(*arguments):
        for form in ("text", "json"):
            once(form, *arguments)

    def once(form, *arguments):
        shown[(form, *arguments, len(shown))] = run(cluster, *arguments, "-vv", "-o", form)
        pieces.update(pieces_of_secrets(cluster))

    both("plan", "--out", saved)
    both("apply", "--dry-run")
    once("text", "apply", saved, "--yes", "--until=stage")
    once("json", "apply", "--yes")
    both("status")
    both("verify")
    both("rollback", "--dry-run")
    once("text", "rollback", "--yes")
    shown["saved"], shown["events"] = saved.read_text(), json.dumps(list(cluster.client.list(kinds.EVENT)))

    assert leaks(PASSWORD, pieces) and leaks(cluster.kubectl("get", "secrets", "-A", "-o", "yaml").stdout, pieces)
    assert {command: found for command, text in shown.items() if (found := leaks(text, pieces))} == {}


def test_a_saved_plan_runs_only_on_its_cluster_as_it_was_and_forget_ends_rollback(cluster, tmp_path):
    path, migrator, client = tmp_path / "saved.json", Migrator(str(cluster.kubeconfig)), cluster.client
    SavedPlan.of(migrator.plan()).write(path)
    with pytest.raises(Refused, match="saved for another cluster"):
        migrator.plan(load(str(path)).model_copy(update={"cluster_uid": "another"}))

    client.patch(kinds.SERVICE.ref(lws.SERVICE_NAME, lws.HOME), {"metadata": {"labels": {"team": "ml"}}})
    client.patch(kinds.SECRET.ref(lws.SECRET_NAME, lws.HOME), {"stringData": {"extra": "x"}})
    subject = {"kind": "ServiceAccount", "name": lws.DEPLOYMENT_NAME, "namespace": lws.HOME}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    added = client.create(kinds.CLUSTER_ROLE_BINDING.new("added", subjects=[subject], roleRef=role))
    before = cluster.dump()
    said = " ".join(run(cluster, "apply", path, "--yes", expect=3).split())
    assert f"Service lws-system/{lws.SERVICE_NAME} changed (metadata)" in said
    assert f"Secret lws-system/{lws.SECRET_NAME} changed" in said
    assert f"{Ref.of(added)} is new to it" in said
    assert cluster.dump() == before

    run(cluster, "plan", "--out", path)
    run(cluster, "apply", path, "--yes", "--until=protect")
    assert "No finished run" in run(cluster, "forget", "--yes")
    run(cluster, "apply", path, "--yes")  # its own writes do not make it stale
    lives_only_in(TARGET, cluster)
    events = client.list(kinds.EVENT, "llmaz-migrate", fields="reason=StepStarted")
    assert "The step drain has started." in [event["message"] for event in events]

    run(cluster, "forget", expect=2)
    assert "cannot be rolled back" in run(cluster, "forget", "--yes")
    assert not list(client.list(kinds.SECRET, "llmaz-migrate"))
    assert "no run to roll back" in run(cluster, "rollback", "--yes")


def test_a_journal_that_would_not_fit_is_refused_before_the_first_write(make_cluster):
    chance = random.Random(1)
    cluster = make_cluster(using({name: chance.randbytes(150_000) for name in "abcd"}))
    before = cluster.dump()
    assert findings(cluster).keys() == {"journal-too-large"}
    assert "1024 KiB" in run(cluster, "apply", "--yes", "--skip-check=journal-too-large", expect=3)
    assert cluster.dump() == before

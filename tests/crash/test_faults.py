"""A whole run, on a bad network and in a busy cluster."""

import json
import threading
from itertools import count, cycle

import pytest

from llmaz_migrate.api import Migrator
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import annotations_of, labels_of, name_of
from llmaz_migrate.sandbox import lws
from tests.crash.moves import TARGET, lives_only_in
from tests.crash.relay import RELEASE_LOCK, TAKE_LOCK, relayed, write_of
from tests.crash.scenario import light_witness
from tests.crash.tool import run
from tests.kube.relays import answer, cut_short, forward, lose_reply, reset, silence

BINDING = kinds.CLUSTER_ROLE_BINDING.ref("lws-manager-rolebinding")
WEBHOOKS = kinds.MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME)
COLLEAGUE = {"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "colleague"}


@pytest.mark.slow
def test_a_move_outlasts_a_fault_at_every_write_and_its_rollback_the_loss_of_every_reply(cluster):
    faults = cycle([answer(409), answer(500), reset, lose_reply, answer(503), cut_short, answer(429, Retry_After=0)])
    special = {"POST llmaz-system/services/lws-webhook-service": silence, TAKE_LOCK: answer(429, Retry_After=1)}
    spoiled, reads = set(), count()

    def stormy(exchange):
        write = write_of(exchange)
        if "/events" in exchange.path and exchange.command == "POST":
            silence(exchange)
        elif write and write not in spoiled:
            spoiled.add(write)
            # A 409 for a Namespace that is not there cannot happen.
            (special.get(write) or (reset if "POST namespaces" in write else next(faults)))(exchange)
        else:
            (reset if not write and next(reads) % 25 == 24 else forward)(exchange)

    def lossy(exchange):
        again = (exchange.path, exchange.body) in spoiled
        spoiled.add((exchange.path, exchange.body))
        (forward if again or write_of(exchange) in ("", TAKE_LOCK) else lose_reply)(exchange)

    with light_witness(cluster) as seen:
        with relayed(cluster.kubeconfig, stormy) as kubeconfig:
            run(cluster, "apply", "--yes", kubeconfig=kubeconfig, LLMAZ_MIGRATE_REQUEST_TIMEOUT="3")
        lives_only_in(TARGET, cluster)
        assert {*special, RELEASE_LOCK} < spoiled
        with relayed(cluster.kubeconfig, lossy) as kubeconfig:
            run(cluster, "rollback", "--yes", kubeconfig=kubeconfig)
        lives_only_in(lws.HOME, cluster)
    assert seen.harm == []


def test_edits_made_between_our_read_and_our_write_are_kept_and_a_renewed_token_is_used(cluster, tmp_path):
    client, token_file = cluster.client, tmp_path / "token"
    real = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    token_file.write_text("first")

    def slow_down_a_webhook():
        found = client.get(WEBHOOKS)
        found["webhooks"][0]["timeoutSeconds"] = 17
        client.replace(found)

    def journal():
        return kinds.SECRET.ref(next(client.list(kinds.SECRET, "llmaz-migrate"))["metadata"]["name"], "llmaz-migrate")

    meddling = {
        f"PATCH clusterrolebindings/{BINDING.name}": lambda: client.patch(
            BINDING, {"subjects": [*client.get(BINDING)["subjects"], COLLEAGUE]}
        ),
        f"PATCH mutatingwebhookconfigurations/{WEBHOOKS.name}": slow_down_a_webhook,
        "PATCH namespaces/lws-system": lambda: client.patch(
            kinds.NAMESPACE.ref(lws.HOME), {"metadata": {"annotations": {"team": "ml"}}}
        ),
        "POST llmaz-system/secrets/lws-webhook-server-cert": lambda: client.delete(journal()),
        "PATCH lws-system/deployments/lws-controller-manager": lambda: client.patch(
            journal(), {"metadata": {"labels": {"backup": "daily"}}}
        ),
        "POST llmaz-system/deployments/lws-controller-manager": lambda: token_file.write_text("second"),
    }

    def busy(exchange):
        meddling.pop(write_of(exchange), lambda: None)()
        if exchange.headers["Authorization"] != f"Bearer {token_file.read_text()}":
            return answer(401)(exchange)
        exchange.headers.replace_header("Authorization", f"Bearer {real}")
        return forward(exchange)

    with relayed(cluster.kubeconfig, busy) as kubeconfig:
        config = json.loads(kubeconfig.read_text())
        config["users"][0]["user"] = {"tokenFile": str(token_file)}
        kubeconfig.write_text(json.dumps(config))
        run(cluster, "apply", "--yes", kubeconfig=kubeconfig)

    assert not meddling
    lives_only_in(TARGET, cluster)
    assert COLLEAGUE in client.get(BINDING)["subjects"]
    assert client.get(WEBHOOKS)["webhooks"][0]["timeoutSeconds"] == 17
    assert annotations_of(client.get(kinds.NAMESPACE.ref(lws.HOME)))["team"] == "ml"
    assert labels_of(client.get(journal()))["backup"] == "daily"


@pytest.mark.slow
@pytest.mark.parametrize("step", ["stage", "drain", "clean-up"])
def test_a_move_outlasts_a_restart_of_the_api_server(cluster, step):
    starting = threading.Thread(target=cluster.sandbox.start_api_server)

    def restart(event):
        if (event.kind, event.step) == ("write", step) and not starting.ident:
            cluster.sandbox.stop_api_server()
            starting.start()

    migrator = Migrator(str(cluster.kubeconfig), on_event=restart)
    with light_witness(cluster) as seen:
        outcome = migrator.apply(migrator.plan(parameters={"api-server-wait": 0.3, "lock-duration": 2}))
        starting.join()

    assert outcome.result == "applied"
    lives_only_in(TARGET, cluster)
    # By the model's own record: the restart can hide the old pod's end from a watch, which then assumes the worst.
    assert (seen.recorded_overlaps(), seen.lost_workloads) == ([], 0)


def test_a_lost_question_to_a_follower_is_not_taken_for_a_webhook_that_only_the_leader_serves(cluster):
    leader, asked = name_of(cluster.leader()), count()

    def lossy(exchange):
        to_follower = "/proxy/" in exchange.path and leader not in exchange.path
        (reset if to_follower and next(asked) < 2 else forward)(exchange)

    with relayed(cluster.kubeconfig, lossy) as kubeconfig:
        assert "leader-only-webhooks" not in run(cluster, "plan", kubeconfig=kubeconfig)
    assert next(asked) > 2

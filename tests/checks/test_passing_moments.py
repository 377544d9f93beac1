"""Moments too short to meet on purpose, so each is made by editing what was read."""

from llmaz_migrate.handover.gates.endpoints import PodsRespond
from llmaz_migrate.handover.gates.pods import Running, RunningNow
from llmaz_migrate.model.pods import live_pods
from llmaz_migrate.operators.references import find_webhooks
from tests.checks.helpers import CONTROLLER, OLD, migrator


def test_a_controller_that_is_behind_fails_no_check_and_a_pod_that_was_ready_before_it_crashed_fails_its_gate(cluster):
    cluster.wait_until(lambda: Running(CONTROLLER).check(migrator(cluster).reading(), 0).state == "done")
    reading = migrator(cluster).reading()

    reading.get(CONTROLLER)["metadata"]["generation"] += 1
    assert Running(CONTROLLER).check(reading, 0).state == "waiting"
    assert RunningNow(CONTROLLER).check(reading, 0).state == "done"

    answer = PodsRespond(CONTROLLER, tuple(find_webhooks(reading, OLD, ("lws-webhook-service",))))
    cluster.break_traffic(OLD, "close")
    cluster.wait_until(lambda: answer.check(reading, 0).state == "waiting")
    for pod in live_pods(reading, CONTROLLER):
        pod["status"]["containerStatuses"][0]["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
    assert answer.check(reading, 0).state == "failed"

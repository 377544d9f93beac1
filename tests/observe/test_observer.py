"""The observer sees each kind of harm, none where there is none, and says what it did not see."""

import json
import os
import re
import time
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from llmaz_migrate.api import Migrator
from llmaz_migrate.cli.app import app
from llmaz_migrate.cli.helm_arguments import _is_parameter
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.model.observed import Observation, Requests, Span, Workloads
from llmaz_migrate.observe.evidence import Evidence
from llmaz_migrate.sandbox import lws
from tests.crash.tool import run
from tests.sandbox.test_witness import start_second_copy
from tests.support.cluster import STEADY, with_flags


def observed(cluster, work):
    return Migrator(str(cluster.kubeconfig)).observe("test", lambda: work() and "", settle=0.1).evidence


def test_a_quiet_cluster_shows_no_harm_and_the_command_keeps_its_words_and_exit_code(make_cluster, tmp_path):
    cluster = make_cluster(with_flags(*STEADY))
    out, before = tmp_path / "seen.json", cluster.dump()
    command = ("sh", "-c", 'printf "%s\\n" "$*"; exit 7', "sh", "-n", "--", "--set=password=hunter2", "-o", "json")

    done = cluster.migrate("observe", f"--out={out}", "--settle=1s", "--", *command, expect=7)

    seen = json.loads(out.read_text())
    assert done.stdout.startswith("-n -- --set=password=hunter2 -o json\n") and done.stdout.count("hunter2") == 1
    assert "hunter2" not in out.read_text()
    assert seen["requests"] > 0 and seen["result"] == "exit code 7"
    assert [seen[name] for name in ("refused", "no_leader_s", "two_leaders_s", "pods_restarted")] == [0, 0, 0, 0]
    assert (seen["pods"], seen["probed"]) == (2, ["mleaderworkerset.kb.io", "mpod.kb.io", "vleaderworkerset.kb.io"])
    assert seen["not_watched"] == ["The webhook vpod.kb.io (no probe reaches it)"]
    assert cluster.dump() == before


def test_an_outage_a_gap_and_a_restart_are_seen(cluster):
    def outage():
        cluster.scale(0)
        cluster.wait_until(lambda: not cluster.lws_pods())
        cluster.client.delete(kinds.POD.ref("qwen2-0", "default"))
        time.sleep(2)
        cluster.scale(2)
        cluster.wait_until(lambda: cluster.leader() and not cluster.failure_of_request())

    seen = observed(cluster, outage)

    assert 0 < seen.refused <= seen.requests and "REQUESTS WERE REFUSED" in seen.line
    assert {each.subject for each in seen.failing} == {f"{lws.HOME}/{lws.SERVICE_NAME}"}
    assert seen.longest_gap > 0 and seen.two_leaders == 0 and len(seen.terms) >= 2
    assert (seen.restarted, seen.restarted_workloads) == (1, ["LeaderWorkerSet default/qwen2"])


def test_a_second_leader_is_seen(make_cluster):
    cluster = make_cluster(with_flags(*STEADY))

    def second_copy():
        start_second_copy(cluster, "test-system")
        cluster.wait_until(lambda: len(cluster.leading_namespaces()) == 2)
        time.sleep(1.5)

    (both,) = observed(cluster, second_copy).overlaps
    assert re.fullmatch(rf"{lws.HOME}/\S+ and test-system/\S+", both.detail)


def test_a_run_reports_on_itself(make_cluster):
    cluster = make_cluster(with_flags(*STEADY))
    last_line = run(cluster, "apply", "--yes").splitlines()[-1]
    report = json.loads(run(cluster, "report", "--output=json"))

    assert re.fullmatch(
        rf"Seen: requests refused: 0 of {report['requests']}; longest with no leader: [\d.]+ s; two leaders: never; "
        r"workload pods restarted: 0 of 2.",
        last_line,
    )
    assert (report["refused"], report["result"], report["by"][0].split()[0]) == (0, "applied", "admin")
    assert [each["detail"].partition("/")[0] for each in report["leaders"]] == [lws.HOME, "llmaz-system"]
    assert len(report["gaps"]) == 1 and report["timeline"][0]["subject"] == "protect"
    assert re.search(r"\n    no leader +X+ +[\d.]+ s", run(cluster, "report"))
    assert re.search(
        r"```mermaid\ngantt\n.*\n  - no leader :crit, ", run(cluster, "report", "-o", "markdown"), re.DOTALL
    )

    cluster.break_traffic(lws.HOME, "close")  # a short timeout alone fails no gate that is met in time
    run(cluster, "rollback", "--yes", "--set=gate-timeout=0.5", expect=1)
    cluster.break_traffic(lws.HOME, None)
    stopped = json.loads(run(cluster, "report", report["run_id"], "--output=json"))
    assert (stopped["refused"], stopped["pods_restarted"], stopped["ended_at"]) == (None, None, None)
    assert "gave up" in stopped["failures"][0] and "the observer was not running" in stopped["not_watched"][0]


def observation(began, refused=0, **more):
    seen = {"requests": Requests(sent=10, refused=refused), "workloads": Workloads(pods=2, restarted=0)}
    return Observation(who="me", server="", began=began, ended=began + 10, **seen | {"to_rest": True} | more)


@pytest.mark.parametrize(
    ("observations", "refused", "said"),
    [
        ([observation(0)], 0, "0 of 10"),
        ([observation(0), observation(500)], 0, "0 of 20"),
        ([], None, "unknown"),
        ([observation(0, requests=None)], None, "unknown"),
        ([observation(0, to_rest=False)], None, "unknown (none of 10 while it watched)"),
        (
            [observation(0, to_rest=False), observation(50, from_rest=False)],
            None,
            "unknown (none of 20 while it watched)",
        ),
        ([observation(0, 3, to_rest=False), observation(50, from_rest=False)], 3, "at least 3 of 20"),
        (
            [observation(0, requests=Requests(sent=10, refused=0, unanswered=(Span(subject="", began=1, ended=9),)))],
            None,
            "unknown (none of 10 while it watched)",
        ),
    ],
)
def test_what_was_not_watched_is_unknown_and_never_0(observations, refused, said):
    seen = Evidence(tuple(observations))
    assert (seen.refused, seen.facts["Requests refused"]) == (refused, said)
    assert (seen.longest_gap, seen.two_leaders) == (None, None)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["observe"], "no command to watch"),
        (["observe", "--", "no-such-program"], "no program 'no-such-program'"),
        (["observe", "--settle=soon", "--", "true"], "not a duration"),
        (["observe", "--out=/no/such/folder/x", "--", "true"], "cannot be written"),
        (["apply", "--yes", "-o", "markdown"], "print Markdown"),
    ],
)
def test_bad_input_is_refused_before_any_request(words, cause):
    done = CliRunner().invoke(app, words, env={"KUBECONFIG": os.devnull})
    assert done.exit_code == 2 and cause in done.output


def test_a_holder_that_returns_and_two_installations_are_not_two_leaders(cluster):
    """The test plays the holders, with the names of pods that run."""
    first, second = map(name_of, cluster.lws_pods())
    here, there = (kinds.LEASE.ref("played", namespace) for namespace in (lws.HOME, "llmaz-system"))
    (other,) = map(name_of, cluster.client.list(kinds.POD, there.namespace))

    def held_by(holder):
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        return {"holderIdentity": holder, "leaseDurationSeconds": 600, "renewTime": now}

    def back_and_forth():
        for holder in (second, first):
            cluster.client.patch(here, {"spec": held_by(holder)})
            time.sleep(1)

    for ref, holder in ((here, first), (there, other)):
        cluster.client.create(kinds.LEASE.new(ref.name, ref.namespace, spec=held_by(holder)))
    seen = observed(cluster, back_and_forth)
    led = [each.detail.partition("/")[2] for each in seen.terms if each.subject == "played"]
    assert (led, seen.two_leaders) == ([first, second, first, other], 0)


def test_a_helm_value_that_looks_like_a_timing_goes_to_helm():
    assert [_is_parameter(key, False) for key in ("probeInterval", "probe-interval")] == [False, True]

"""Each controller passes once from its old ReplicaSet to the new one, whatever else the chart changes."""

import base64
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from functools import partial, reduce
from itertools import pairwise
from operator import getitem

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.handover import hold
from llmaz_migrate.handover.gates.pods import why_stuck
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.kube.errors import ApiError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.model.words import in_utc
from llmaz_migrate.operators.quotas import RESOURCE_QUOTA
from llmaz_migrate.sandbox import pki
from tests.checks.helpers import quota
from tests.crash.harness import Case, check_sample, trapped
from tests.crash.tool import Tool, run
from tests.handover import widgets
from tests.handover.scenarios import assert_nothing_left
from tests.handover.widgets import (
    FIRST,
    POLICY_WAIT,
    chart,
    flags,
    installed,
    is_at,
    on_path,
    spec,
    terms,
    there_and_back,
    unnoticed,
)
from tests.releases import scenarios as shop
from tests.releases.scenarios import ROLLBACK
from tests.support.widgets import CRD, HOME, LEASE, NAME, OLD_WIDGET, SERVICE, WIDGET
from tests.support.widgets.manifest import deployment, secret_data
from tests.upgrade.scenarios import found, proposal, slow, unwrapped

SECOND = chart("2.0.0")


def same_pods(objects):
    template_of(objects.one(kinds.DEPLOYMENT))["metadata"]["annotations"] = {"version": "1.0.0"}


def other_port(objects):
    objects.one(kinds.SERVICE)["spec"]["ports"][0]["targetPort"] = 10250
    objects.container["args"].append("--port=10250")


def other_ca(objects):
    data = objects.one(kinds.SECRET)["data"] = secret_data(pki.authority("another"))
    objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]["clientConfig"]["caBundle"] = data["ca.crt"]
    objects.one(kinds.CRD)["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] = data["ca.crt"]


def new_webhook(objects):
    webhooks = objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"]
    webhooks.append(deepcopy(webhooks[0]) | {"name": f"more.{CRD}"})
    webhooks[1]["clientConfig"]["service"]["path"] = "/more"
    objects.container["args"].append("--path=/default,/more")


def renamed(objects):
    """The Deployment, its ServiceAccount, its RBAC and its webhook configuration."""
    for obj in (each for each in objects if name_of(each) == NAME):
        obj.update(json.loads(json.dumps(obj).replace(f'"{NAME}"', f'"{NAME}-2"')))


def only_its_name(objects):
    objects.one(kinds.DEPLOYMENT)["metadata"]["name"] += "-2"


def other_selector(objects):
    own = objects.one(kinds.DEPLOYMENT)["spec"]
    own["selector"]["matchLabels"]["more"] = own["template"]["metadata"]["labels"]["more"] = "yes"


def one_version(objects):
    crd = objects.one(kinds.CRD)["spec"]
    crd["versions"] = crd["versions"][:1]
    del crd["conversion"]
    objects.container["args"].append("--convert=false")


def no_conversion(objects):
    del objects.one(kinds.CRD)["spec"]["conversion"]
    objects.container["args"].append("--convert=false")


def without_surge(objects):
    objects.one(kinds.DEPLOYMENT)["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edits", "major"),
    [
        pytest.param([other_port], 4, id="another target port"),
        pytest.param([other_ca, same_pods], 3, id="another CA and no rollout"),
        pytest.param([other_ca], 4, id="another CA"),
        pytest.param([new_webhook], 4, id="a new webhook"),
        pytest.param([on_path("/later")], 3, id="a renamed path"),
        pytest.param([on_path("/later"), other_port], 4, id="a renamed path on another port"),
        pytest.param([spec(replicas=1)], 4, id="fewer replicas"),
        pytest.param([spec(replicas=None)], 3, id="null replicas"),
        pytest.param([spec(replicas=3)], 3, id="more replicas"),
        pytest.param([renamed], 4, id="renamed"),
        pytest.param([only_its_name, same_pods], 3, id="only renamed"),
        pytest.param([other_selector], 3, id="another selector"),
        pytest.param([without_surge], 3, id="no surge"),
    ],
)
def test_one_election_and_no_refused_request_in_either_direction(sandbox, edits, major):
    there_and_back(sandbox, FIRST, chart("2.0.0", *edits), major=major)


def nulls(objects):
    """As a template leaves a key whose block is empty."""
    empty = {
        "Deployment": "spec.strategy spec.minReadySeconds spec.template.metadata.annotations.other",
        "Service": "spec.type spec.externalIPs",
        "ServiceAccount": "secrets imagePullSecrets",
        "Secret": "stringData",
        "ClusterRole": "aggregationRule",
    }
    of_pod = (
        "initContainers tolerations affinity nodeSelector imagePullSecrets securityContext topologySpreadConstraints"
    )
    of_container = "command env envFrom ports resources readinessProbe livenessProbe lifecycle securityContext"
    objects.pod.update(dict.fromkeys(of_pod.split()))
    objects.container.update(dict.fromkeys(of_container.split()))
    objects.pod["containers"].append({"name": "side", "image": "example.com/idle:1"})
    objects.pod["containers"][1].update(args=None, volumeMounts=None, resources={"limits": None, "requests": None})
    for role in (objects.one(kinds.ROLE), objects.one(kinds.CLUSTER_ROLE)):
        role["rules"][0].update(resourceNames=None, nonResourceURLs=None)
    objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0].update(namespaceSelector=None, matchConditions=None)
    objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]["objectSelector"] = {"matchLabels": None}
    web = deployment("web", "shop", "idle:1", {"app": "web"})
    template_of(web)["spec"].update(volumes=None, initContainers=None)
    template_of(web)["metadata"]["annotations"] = template_of(objects.one(kinds.DEPLOYMENT))["metadata"]["annotations"]
    objects += [
        json.loads(json.dumps(web)),
        kinds.CONFIG_MAP.new("empty", HOME, data=None),
        kinds.CLUSTER_ROLE.new("empty", rules=None),
        kinds.VALIDATING_WEBHOOKS.new("empty", webhooks=None),
        shop.binding("view") | {"subjects": None},
    ]
    for obj in objects:
        obj["metadata"].update(labels=None, annotations=None)
        for path in empty.get(obj["kind"], "").split():
            *parents, key = path.split(".")
            reduce(getitem, parents, obj)[key] = None


def assert_as_previewed(said):
    previewed = re.findall(r"^  (\S+)  ", said.partition("\nSteps")[2].partition("\nWhat the")[0], re.MULTILINE)
    done = re.findall(r"^done (\S+)", said, re.MULTILINE)
    assert done and {"lead", *done} <= set(previewed), said


@pytest.mark.parametrize(
    "edit", [spec(), *map(slow, (on_path("/later"), other_port, other_ca, renamed, other_selector, without_surge))]
)
def test_a_chart_may_leave_any_optional_key_null(sandbox, edit):
    first, second = chart("1.0.0", nulls), chart("2.0.0", nulls, edit)
    with installed(sandbox, first) as cluster:
        run(cluster, "runbook", f"--from-chart={first}", f"--to-chart={second}")
        run(cluster, "upgrade", second, "--check", "-o", "markdown")
        with unnoticed(cluster):
            assert_as_previewed(run(cluster, "upgrade", second, "--yes", "--diff"))
        run(cluster, "verify")
        with unnoticed(cluster):
            assert_as_previewed(run(cluster, *ROLLBACK))
        assert shop.chart_version(cluster) == "1.0.0"


@pytest.mark.slow
@pytest.mark.parametrize(("replicas", "elections"), [(1, (1, 0)), (3, (0, 1))])
def test_only_scaling_down_replaces_the_pods(sandbox, replicas, elections):
    commands = ("upgrade", chart("2.0.0", spec(replicas=replicas), same_pods), "--yes"), ROLLBACK
    with installed(sandbox, FIRST) as cluster:
        for command, version, number in zip(commands, ("2.0.0", "1.0.0"), elections, strict=True):
            with unnoticed(cluster, number):
                run(cluster, *command)
            is_at(version, cluster)


def apart(objects):
    """The sandbox has one node."""
    term = {"labelSelector": objects.one(kinds.DEPLOYMENT)["spec"]["selector"], "topologyKey": "kubernetes.io/hostname"}
    objects.pod["affinity"] = json.loads(
        json.dumps({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    )


@pytest.mark.slow
def test_a_single_pod_with_no_room_beside_it_makes_way(sandbox):
    with installed(sandbox, chart("1.0.0", spec(replicas=1), apart)) as cluster:
        said = unwrapped(run(cluster, "upgrade", chart("2.0.0", spec(replicas=1), apart), "--yes"))

        assert "there is no room for a second copy" in said and len(terms(cluster)) == 2
        is_at("2.0.0", cluster)


@contextmanager
def in_a_full_quota(sandbox, replicas):
    with installed(sandbox, chart("1.0.0", spec(replicas=replicas))) as cluster:
        quota(cluster, "full", {"pods": str(replicas)}, HOME)
        yield cluster


@pytest.mark.slow
def test_two_pods_that_fill_their_quota_are_handed_over_unnoticed(sandbox):
    with in_a_full_quota(sandbox, 2) as cluster:
        with unnoticed(cluster):
            run(cluster, "upgrade", SECOND, "--yes")
        is_at("2.0.0", cluster)
        with unnoticed(cluster):
            run(cluster, *ROLLBACK)
        is_at("1.0.0", cluster)


@pytest.mark.slow
@pytest.mark.parametrize("replicas", [1, 3])
def test_pods_that_fill_their_quota_make_way_and_the_new_ones_wait_for_no_back_off(sandbox, replicas):
    with in_a_full_quota(sandbox, replicas) as cluster:
        upgrade = "upgrade", chart("2.0.0", spec(replicas=replicas)), "--yes"
        run(cluster, *upgrade, "--until=helm")
        sets = partial(cluster.client.list, kinds.REPLICA_SET, HOME)
        (refused,) = cluster.wait_until(
            lambda: [each for each in sets() if "conditions" in each["status"]], "a refusal"
        )
        for number in range(20):  # each failed try doubles the back-off
            cluster.kubectl("annotate", "replicaset", name_of(refused), f"--namespace={HOME}", f"try-{number}=")

        assert "the quota has room now" in run(cluster, *upgrade, "-v")
        is_at("2.0.0", cluster)
        run(cluster, *ROLLBACK)
        is_at("1.0.0", cluster)
        assert all(old.ended <= new.began for old, new in pairwise(terms(cluster)))


@pytest.mark.slow
def test_no_further_pod_is_stopped_if_the_first_made_no_room_in_the_quota(sandbox):
    with in_a_full_quota(sandbox, 3) as cluster:
        cluster.client.patch(RESOURCE_QUOTA.ref("full", HOME), {"spec": {"hard": {"pods": "1"}}})
        run(cluster, "upgrade", chart("2.0.0", spec(replicas=3)), "--yes", "--skip-check=rejected", "--until=helm")
        said = run(cluster, "apply", "--yes", "--set=gate-timeout=25", "--on-failure=stop", expect=1)
        assert "exceeded quota" in unwrapped(said) and len(cluster.pods(HOME)) == 2


@pytest.mark.slow
def test_a_lease_that_names_the_node_is_seen_and_released(sandbox):
    on_the_host = flags("--leader-elect-lease-duration=12s"), lambda objects: objects.pod.update(hostNetwork=True)
    said = there_and_back(sandbox, chart("1.0.0", *on_the_host), chart("2.0.0", *on_the_host))
    assert f"patch Lease {HOME}/{LEASE}: its holder has terminated" in said


def test_rules_and_a_path_that_the_operator_fills_in_stay():
    def configuration(rules=(), **path):
        service = {"name": SERVICE, "namespace": HOME, "port": 443, **path}
        webhook = {"name": "a", "clientConfig": {"service": service}} | ({"rules": list(rules)} if rules else {})
        return kinds.MUTATING_WEBHOOKS.new(NAME, webhooks=[webhook])

    declared, live = configuration(), configuration([{"resources": ["pods"], "scope": "*"}], path="/filled")
    own = {"attempt": "a", "version": "new", "replicas": 1, "resets_replicas": False, "serving": None, "restart": ""}
    configs, operator = WebhookConfigs(HOME, (SERVICE,)), kinds.DEPLOYMENT.ref(NAME, HOME)
    held = hold.Hold(**own, deployment=operator, configs=configs, found=(live,), crd_versions={}).applied_to(
        declared, ""
    )
    applied = live | {"metadata": held["metadata"]}

    assert held["webhooks"] == declared["webhooks"] and hold.as_declared(held, "") == declared
    assert hold.config_for(applied, "", "declared") == hold.config_for(applied, "", "before") == applied


@pytest.mark.parametrize(
    ("message", "seconds", "is_stuck"), [("429", 5, False), ("429", 100, True), ("not found", 5, True)]
)
def test_a_failed_pull_is_final_only_for_a_missing_image_or_after_the_kubelets_retries(
    control_plane, message, seconds, is_stuck
):
    live = ClusterLive(Clusters(str(control_plane.kubeconfig), None))
    status = {"name": "a", "image": "a", "state": {"waiting": {"reason": "ErrImagePull", "message": message}}}
    pod = kinds.POD.new(
        "a", "default", status={"startTime": in_utc(time.time() - seconds), "containerStatuses": [status]}
    )
    assert bool(why_stuck(live, pod)) == is_stuck


@pytest.mark.slow
def test_a_renamed_lease_is_acquired_only_once_the_old_pods_have_terminated(sandbox):
    said = there_and_back(sandbox, FIRST, chart("2.0.0", flags("--lease-name=later")), POLICY_WAIT)
    assert f"holds Lease {HOME}/later, and not" in said


@contextmanager
def reading_the_preferred_version(cluster):
    """As `kubectl get` does, with any version that discovery has. Gives the failures."""
    failures, until = [], []

    def read():
        while not until:
            for version in cluster.client.request("GET", f"/apis/{WIDGET.group}")["versions"]:
                try:
                    cluster.client.request(
                        "GET", f"/apis/{version['groupVersion']}/namespaces/default/widgets/kept", retry=False
                    )
                except ApiError as refusal:
                    failures.extend([refusal.message] * (refusal.status != 404))
            time.sleep(0.05)

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read)
        try:
            yield failures
        finally:
            until.append(True)
        reader.result()


@pytest.mark.slow
@pytest.mark.parametrize("crds_folder", [False, True])
@pytest.mark.parametrize("before", [one_version, no_conversion])
def test_a_new_conversion_is_called_only_once_the_new_pods_serve(sandbox, before, crds_folder):
    first, second = chart("1.0.0", before, crds_folder=crds_folder), chart("2.0.0", crds_folder=crds_folder)
    with installed(sandbox, first) as cluster, reading_the_preferred_version(cluster) as failures:
        with unnoticed(cluster):
            run(cluster, "upgrade", second, "--yes", "-v")
        is_at("2.0.0", cluster)
        kept = cluster.client.request("GET", f"/apis/{OLD_WIDGET.api_version}/namespaces/default/widgets/kept")
        assert kept["spec"]["convertedTo"] and failures == []

        with unnoticed(cluster):
            run(cluster, *ROLLBACK, "-v")
        is_at("1.0.0", cluster)
        assert failures == []


@pytest.mark.slow
def test_a_conversion_webhook_ends_before_pods_that_lack_it_are_called(sandbox):
    with installed(sandbox, chart("1.0.0")) as cluster, reading_the_preferred_version(cluster) as failures:
        cluster.converts = False
        with unnoticed(cluster):
            said = run(cluster, "upgrade", chart("2.0.0", no_conversion), "--yes", "-v")
        is_at("2.0.0", cluster)
        assert failures == [] and said.index("the conversion webhook is gone") < said.index("only the new pods")


@pytest.mark.slow
def test_pods_that_cannot_start_without_a_new_version_get_it_early(sandbox):
    said = there_and_back(sandbox, chart("1.0.0", one_version), chart("2.0.0", flags("--needs=v1beta1")))
    assert f"do not start unless {OLD_WIDGET.api_version} is served" in said


@pytest.mark.slow
def test_the_webhook_of_a_new_deployment_waits_for_its_pods(sandbox):
    def another(objects):
        labels, webhook = {"app": "checker"}, deepcopy(objects.one(kinds.MUTATING_WEBHOOKS))
        checker = deployment("checker", HOME, "widgets:1", labels)
        template_of(checker)["spec"] = deepcopy(objects.pod)
        template_of(checker)["spec"]["containers"][0]["args"] = ["--lease-name=checker", "--serve=leader"]
        template_of(checker)["spec"]["volumes"][0]["secret"]["secretName"] = webhook["metadata"]["name"] = "checker"
        webhook["webhooks"][0]["clientConfig"]["service"]["name"] = "checker"
        secret = kinds.SECRET.new(
            "checker", HOME, data=secret_data(ca := pki.authority("checker"), f"checker.{HOME}.svc")
        )
        webhook["webhooks"][0]["clientConfig"]["caBundle"] = base64.b64encode(ca.certificate).decode()
        service = kinds.SERVICE.new("checker", HOME, spec=objects.one(kinds.SERVICE)["spec"] | {"selector": labels})
        objects += json.loads(json.dumps([checker, secret, service, webhook]))

    with installed(sandbox, FIRST) as cluster, cluster.witness() as seen:
        run(cluster, "upgrade", chart("2.0.0", same_pods, another), "--yes")
        assert cluster.client.get(kinds.MUTATING_WEBHOOKS.ref("checker"))["webhooks"][0]["rules"]
        run(cluster, *ROLLBACK)
        is_at("1.0.0", cluster)
    assert not seen.failures


@pytest.mark.parametrize("major", [3, slow(4)])
def test_a_crash_with_no_readiness_probe_never_stops_the_old_leader(sandbox, major):
    with installed(sandbox, FIRST, major) as cluster:
        with unnoticed(cluster, elections=0):
            said = unwrapped(run(cluster, "upgrade", chart("2.0.0", flags("--exit=true")), "--yes", expect=1))
        assert "no matches for kind" in said and "was rolled back" in said
        is_at("1.0.0", cluster)


@pytest.mark.slow
@pytest.mark.parametrize("edits", [[], [renamed], [other_selector], [on_path("/later")], [other_ca]])
def test_a_rollback_before_the_step_lead_costs_no_election(sandbox, edits):
    with installed(sandbox, FIRST) as cluster:
        with unnoticed(cluster, elections=0):
            run(cluster, "upgrade", chart("2.0.0", *edits), "--yes", "--until=route")
            run(cluster, *ROLLBACK, "-v")
        is_at("1.0.0", cluster, has_both_cas=other_ca in edits)
        assert_nothing_left(cluster, cluster.helm("get", "manifest", "shop", "--namespace=shop", "--revision=2").stdout)


@pytest.mark.slow
def test_a_stale_desired_replicas_annotation_stops_no_rollout(sandbox):
    """The Deployment controller leaves one if it sees the Deployment and the old ReplicaSet shrink at once."""

    def running():
        (one,) = (each for each in cluster.client.list(kinds.REPLICA_SET, HOME) if each["spec"]["replicas"])
        return one

    def make_stale():
        cluster.kubectl("annotate", "replicaset", name_of(running()), f"--namespace={HOME}", "--overwrite", f"{key}=5")

    key = "deployment.kubernetes.io/desired-replicas"
    upgrade = ("upgrade", chart("2.0.0", spec(replicas=1)), "--yes", "--set=gate-timeout=20")
    with installed(sandbox, FIRST) as cluster:
        make_stale()
        with unnoticed(cluster):
            run(cluster, *upgrade, "--until=lead")
            make_stale()
            run(cluster, *upgrade)

        is_at("2.0.0", cluster)
        assert running()["metadata"]["annotations"][key] == "1"


@pytest.mark.slow
def test_the_old_pods_keep_their_service_account_and_no_deployment_is_scaled_to_0(sandbox):
    """A cloud identity is bound to the ServiceAccount's name, and Kyverno takes 0 replicas for an uninstall."""

    def fewer_permissions(objects):
        objects.one(kinds.CLUSTER_ROLE)["rules"][0]["verbs"] = ["get"]

    may_update = (
        "auth",
        "can-i",
        "update",
        "mutatingwebhookconfigurations",
        f"--as=system:serviceaccount:{HOME}:{NAME}",
    )
    with installed(sandbox, FIRST) as cluster:
        client, old = cluster.client, {name_of(each) for each in cluster.pods(HOME)}
        since, upgrade = (
            client.version_of_list(kinds.DEPLOYMENT, HOME),
            ("upgrade", chart("2.0.0", fewer_permissions), "--yes"),
        )
        run(cluster, *upgrade, "--until=helm")
        assert old <= {name_of(each) for each in cluster.pods(HOME)} and len(terms(cluster)) == 1
        cluster.kubectl(*may_update)

        run(cluster, *upgrade)

        cluster.kubectl(*may_update, expect=1)
        changes = client.watch(kinds.DEPLOYMENT, HOME, resource_version=since, seconds=1)
        assert {(name_of(each), each["spec"]["replicas"]) for _, each in changes} == {(NAME, 2)}


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_helm_may_wait_for_the_new_version(sandbox, major):
    hook = deployment("waits", HOME, "idle:1")["spec"]["template"]["spec"] | {"restartPolicy": "Never"}
    metadata = {"annotations": {"helm.sh/hook": "post-upgrade"}}
    second = chart("2.0.0", lambda objects: objects.append(kinds.POD.new("waits", HOME, metadata=metadata, spec=hook)))
    with installed(sandbox, FIRST, major) as cluster:
        with unnoticed(cluster), Tool(cluster, "upgrade", second, "--yes", "-v", "--wait") as tool:
            cluster.wait_until(
                lambda: len(terms(cluster)) == 2 and cluster.client.get(kinds.POD.ref("waits", HOME)),
                "the hook",
                seconds=90,
            )
            cluster.client.patch(kinds.POD.ref("waits", HOME), {"status": {"phase": "Succeeded"}}, subresource="status")
            assert tool.wait() == 0, tool.output
        cluster.client.delete(kinds.POD.ref("waits", HOME))
        is_at("2.0.0", cluster)


@pytest.mark.slow
def test_a_controller_that_cannot_run_twice_has_its_lease_released_and_comes_back(sandbox):
    recreating = spec(strategy={"type": "Recreate"}), flags("--leader-elect-lease-duration=60s")
    with installed(sandbox, chart("1.0.0", *recreating)) as cluster:
        broken = unwrapped(
            run(cluster, "upgrade", chart("2.0.0", *recreating, flags("--exit=true")), "--yes", expect=1)
        )
        is_at("1.0.0", cluster)
        said = unwrapped(run(cluster, "upgrade", chart("2.0.0", *recreating), "--yes", "-v"))

        assert "was rolled back" in broken and "its strategy is Recreate. Requests to its webhooks can fail" in said
        assert f"patch Lease {HOME}/{LEASE}: its holder has terminated" in said and len(terms(cluster)) == 3


@pytest.mark.slow
@pytest.mark.parametrize(("before", "expect"), [("leader", 0), ("always", 1)])
def test_new_pods_that_serve_only_as_leader_get_the_lease_if_the_old_ones_did_so_too(sandbox, before, expect):
    quick = flags("--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s")
    first = chart("1.0.0", spec(replicas=1), quick, flags(f"--serve={before}"))
    with installed(sandbox, first) as cluster:
        second = chart("2.0.0", spec(replicas=1), quick, flags("--serve=leader"))
        run(cluster, "upgrade", second, "--yes", "--set=gate-timeout=12", expect=expect)

        is_at("1.0.0" if expect else "2.0.0", cluster)
        assert len(terms(cluster)) == 2 - expect and not cluster.failure_of_request()


def burst(cluster):
    """The pods that admit it."""

    def admitted_by(_):
        widget = WIDGET.new("tried", "default", spec={})
        return cluster.client.fork().create(widget, dry_run=True, retry=False)["spec"]["defaulted"]

    with ThreadPoolExecutor(16) as pool:
        return set(pool.map(admitted_by, range(64)))


@pytest.mark.slow
@pytest.mark.parametrize("rotate", ["false", "exactly"])
def test_no_connection_that_a_burst_opened_leads_to_a_pod_that_stops(sandbox, rotate):
    """With an injector that leaves no other bytes in the caBundle, the rollback has to wait."""
    first, second = (chart(version, flags(f"--rotate={rotate}")) for version in ("1.0.0", "2.0.0"))
    upgrade = ("upgrade", second, "--yes")
    with installed(sandbox, first) as cluster:
        old = {name_of(each) for each in cluster.pods(HOME)}
        run(cluster, *upgrade, "--until=helm")
        trapped(cluster, upgrade, Case("apply", "before", f"PATCH mutatingwebhookconfigurations/{NAME}", 1, "apply"))
        assert burst(cluster) - old  # the first client is now connected to the new pods too
        run(cluster, *upgrade, "--until=route")
        assert not burst(cluster) & old

        stopping = Case("rollback", "before", f"PATCH {HOME}/deployments/{NAME}", 1, "rollback")
        said = trapped(cluster, (*ROLLBACK, "-v", "--set=api-server-wait=1"), stopping).tool.output

        assert ("left idle have closed" in said) == (rotate == "exactly") and burst(cluster) <= old


@pytest.mark.slow
def test_what_no_hand_over_can_prevent_is_refused_before_any_write(sandbox):
    def exposed(objects):
        objects.one(kinds.SERVICE)["spec"]["type"] = "NodePort"

    def injected(objects):
        objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]["clientConfig"].pop("caBundle")
        objects.pod["volumes"][0]["secret"]["secretName"] = "issued"

    with installed(sandbox, chart("1.0.0", exposed)) as cluster:
        for edit, why in ((on_path("/later"), "has the type NodePort"), (injected, "injected in place of the old one")):
            (said,) = found(proposal(cluster, chart("2.0.0", exposed, edit), expect=3), "requests-fail")
            assert why in said and "--skip-check requests-fail" in said

        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
        rules.append({"apiGroups": [""], "resources": ["pods/proxy"], "verbs": ["create"]})
        proposed = proposal(cluster, chart("2.0.0", exposed), cluster.as_user("reader", rules), expect=3)
        assert ["--skip-check lease-unguarded" in each for each in found(proposed, "lease-unguarded")] == [True]


@pytest.mark.slow
def test_the_preview_foretells_the_gap_and_names_a_controller_with_no_election(sandbox):
    with installed(sandbox, FIRST) as cluster:
        slower = chart("2.0.0", flags("--leader-elect-retry-period=15s"))
        assert f"one gap with no leader for {NAME}: up to 33 s" in str(proposal(cluster, slower)["notices"])
    with installed(sandbox, chart("1.0.0", flags("--elect=false"))) as cluster:
        assert f"{NAME} has no leader election" in str(proposal(cluster, SECOND)["notices"])


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [widgets.PLAIN, widgets.RENAMED_PATH], ids=["plain", "renamed path"])
def test_a_killed_hand_over_is_finished_by_either_command(sandbox, scenario):
    check_sample(scenario, sandbox, seed=1)

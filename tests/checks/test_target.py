import json

import pytest

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import NEW, OLD, create, findings, move, quota, unprotected

LIMIT_RANGE = Kind("v1", "LimitRange")
SHARED_LABEL = {"control-plane": "controller-manager"}


def policy(name, namespace=NEW, **spec):
    return kinds.NETWORK_POLICY.new(name, namespace, spec={"podSelector": {}, **spec})


def test_every_obstacle_is_reported_in_one_pass_and_nothing_is_written(cluster):
    assert findings(cluster) == {}
    quota(cluster, "small", {"requests.cpu": "1500m", "count/deployments.apps": "1"})
    impostor = {
        "labels": SHARED_LABEL | {"app.kubernetes.io/name": "lws", "llmaz-migrate.io/operator": lws.DEPLOYMENT_NAME}
    }
    container = {"name": "main", "image": "idle:1", "resources": {"requests": {"cpu": "1m"}}}
    create(
        cluster,
        kinds.SECRET.new(lws.SECRET_NAME, NEW),
        kinds.SERVICE.new("greedy", NEW, spec={"selector": SHARED_LABEL, "ports": [{"port": 80}]}),
        kinds.POD.new("impostor", NEW, metadata=impostor, spec={"containers": [container]}),
        policy("deny-all", policyTypes=["Ingress"]),
        kinds.DISRUPTION_BUDGET.new("all", NEW, spec={"selector": {}, "minAvailable": 1}),
    )
    labels = {"pod-security.kubernetes.io/enforce": "restricted", "istio-injection": "enabled"}
    cluster.client.patch(kinds.NAMESPACE.ref(NEW), {"metadata": {"labels": labels}})
    before = cluster.dump()

    refused = json.loads(cluster.migrate("apply", "--yes", "-o", "json", expect=3).stdout)

    said = "\n".join(f"{each['code']}: {each['cause']}" for each in refused["findings"])
    assert all(each["remedy"] for each in refused["findings"])
    for code, words in [
        ("name-taken", lws.SECRET_NAME),
        ("service-selects-copy", "greedy"),
        ("service-selects-neighbour", "impostor"),
        ("network-policy", "9443"),
        ("sidecar-injection", "istio-injection=enabled"),
        ("pod-refused", "seccompProfile"),
        ("quota-exceeded", "requests.cpu=1500m"),
        ("quota-exceeded", "count/deployments.apps=1"),
        ("disruption-budget", f"{NEW}/all"),
    ]:
        assert any(line.startswith(code) and words in line for line in said.splitlines()), (code, said)
    assert cluster.dump() == before

    skipped = findings(cluster, skip_checks=["pod-refused"])
    assert skipped["pod-refused"].startswith("skipped") and skipped["name-taken"].startswith("error")
    assert "Did you mean 'pod-refused'?" in cluster.migrate("plan", "--skip-check=pods-refused", expect=2).stderr


def test_quotas_limits_and_policies_are_read_as_the_server_reads_them(cluster):
    client = cluster.client
    quota(cluster, "for-jobs", {"requests.cpu": "1"}, scopes=["Terminating"])
    critical = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]}
    quota(cluster, "for-critical", {"pods": "0"}, scopeSelector={"matchExpressions": [critical]})
    quota(cluster, "just-enough", {"requests.cpu": "2010m", "pods": "3"})
    create(
        cluster,
        policy("deny-all", policyTypes=["Ingress"]),
        policy("webhook", ingress=[{"ports": [{"port": "webhook-server"}]}]),
        policy("others", podSelector={"matchLabels": {"app": "other"}}, policyTypes=["Egress"]),
    )
    assert findings(cluster) == {}

    create(cluster, policy("no-egress", policyTypes=["Egress"]))
    quota(cluster, "limits", {"limits.cpu": "3"})
    found = findings(cluster)
    assert "must specify limits.cpu" in found["pod-refused"]
    assert "no-egress" in found["network-policy"]

    # With this default one pod fits the quota, and two do not.
    create(cluster, LIMIT_RANGE.new("range", NEW, spec={"limits": [{"type": "Container", "default": {"cpu": "2"}}]}))
    cluster.wait_until(lambda: "pod-refused" not in findings(cluster))
    assert "limits.cpu=3, 0 is used, and the copy takes 4" in findings(cluster)["quota-exceeded"]

    client.patch(LIMIT_RANGE.ref("range", NEW), {"spec": {"limits": [{"type": "Container", "max": {"cpu": "500m"}}]}})
    cluster.wait_until(lambda: "cpu limit of 500m" in findings(cluster).get("pod-refused", ""))


def test_a_namespace_that_is_going_or_holds_the_journal_is_refused(cluster):
    create(cluster, kinds.NAMESPACE.new("going", metadata={"finalizers": ["example.com/hold"]}))
    cluster.client.delete(kinds.NAMESPACE.ref("going"))

    assert findings(cluster, {"to-namespace": "going"}).keys() == {"namespace-terminating"}
    for namespace in (OLD, NEW):
        assert findings(cluster, state_namespace=namespace).keys() == {"state-namespace"}


@pytest.mark.slow
def test_a_new_namespace_is_checked_as_soon_as_it_exists(cluster):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    check = {"expression": "!request.namespace.startsWith('fresh')", "message": "no pods in new namespaces"}
    group = "admissionregistration.k8s.io/v1"
    create(
        cluster,
        Kind(group, "ValidatingAdmissionPolicy").new(
            "closed", spec={"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
        ),
        Kind(group, "ValidatingAdmissionPolicyBinding").new(
            "closed", spec={"policyName": "closed", "validationActions": ["Deny"]}
        ),
        kinds.NAMESPACE.new("fresh-1"),
    )
    cluster.wait_until(lambda: "pod-refused" in findings(cluster, {"to-namespace": "fresh-1"}), "the policy to apply")
    before, events = unprotected(cluster), []

    assert findings(cluster, {"to-namespace": "fresh-2"}).keys() == {"pods-unchecked"}
    with pytest.raises(MigrateError, match=r"admits the new pods.*no pods in new namespaces"):
        move(cluster, {"to-namespace": "fresh-2"}, on_event=events.append)

    assert not any("create Deployment" in event.text for event in events)
    cluster.wait_until(lambda: unprotected(cluster) == before)


def test_one_replica_with_no_room_is_refused_and_told_of_recreate(cluster):
    cluster.sandbox.set_cpu("2500m")
    assert findings(cluster) == {}

    cluster.scale(1)
    cluster.sandbox.set_cpu("1500m")
    cluster.wait_until(lambda: len(cluster.lws_pods()) == 1)
    assert "--strategy recreate" in findings(cluster)["no-room"]
    assert "no-room" not in findings(cluster, {"strategy": "recreate"})

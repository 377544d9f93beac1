"""A chart of the model operator of Herds, which no plan knows."""

from functools import cache, partial

from llmaz_migrate.kinds.upgrade.guard import policy
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.model.pods import is_ready, template_of
from tests.crash.scenario import Scenario
from tests.guard.herder import HERD
from tests.releases.scenarios import HOME, chart, chart_version, crd, installed, uids
from tests.support.cluster import STEADY
from tests.support.object_witness import ObjectWitness
from tests.support.widgets.manifest import deployment

WAIT = "--set=api-server-wait=1.5"  # an API server loads its policies once a second
HERDS = ("cows", "goats", "sheep")


@cache
def herder(version, tag, *flags, strategy="RollingUpdate", may_write=("statefulsets",)):
    controller = deployment("herder", "", f"herder:{tag}", {"app": "herder"})
    template_of(controller)["spec"]["serviceAccountName"] = "herder"
    template_of(controller)["spec"]["containers"][0]["args"] = [*STEADY, *flags]
    controller["spec"]["strategy"] = {"type": strategy}
    rules = [{"apiGroups": ["*"], "resources": ["leases", "herds", *may_write], "verbs": ["*"]}]
    binding = kinds.CLUSTER_ROLE_BINDING.new(
        "herder",
        roleRef={"apiGroup": kinds.ROLE.group, "kind": "ClusterRole", "name": "herder"},
        subjects=[{"kind": "ServiceAccount", "name": "herder", "namespace": HOME}],
    )
    definition = crd(
        HERD.name,
        "v1",
        fields={"replicas": {"type": "integer"}, "image": {"type": "string"}, "breed": {"type": "string"}},
    )
    if "--report=true" in flags:
        rules[0]["resources"].append("herds/status")
        (served,) = definition["spec"]["versions"]
        served["subresources"] = {"status": {}}
        served["schema"]["openAPIV3Schema"]["properties"]["status"]["x-kubernetes-preserve-unknown-fields"] = True
    account, role = kinds.SERVICE_ACCOUNT.new("herder"), kinds.CLUSTER_ROLE.new("herder", rules=rules)
    return str(chart(version, account, role, binding, controller, crds=[definition]))


FIRST, HARMLESS, RESTARTING = herder("1.0.0", "1"), herder("2.0.0", "2"), herder("2.0.0", "restarts")


def set_up(sandbox, first=FIRST, with_pods=True):
    herds = [HERD.new(name, "default", spec={"replicas": 1, "image": "example.com/model:1"}) for name in HERDS]
    cluster = installed(sandbox, first, objects=herds)
    cluster.wait_until(lambda: len(running(cluster)) == len(HERDS) * with_pods, "the herds' pods")
    cluster.pods = uids(cluster, kinds.POD, "default")
    return cluster


def running(cluster):
    """By name."""
    return {name_of(pod): pod for pod in cluster.client.list(kinds.POD, "default") if is_ready(pod)}


def guards(cluster):
    return [name_of(each) for kind in policy.KINDS for each in cluster.client.list(kind)]


def untouched_at(version, cluster):
    assert chart_version(cluster) == version
    assert uids(cluster, kinds.POD, "default") == cluster.pods
    assert {each["metadata"]["generation"] for each in cluster.client.list(kinds.STATEFUL_SET)} == {1}
    assert guards(cluster) == []


GUARDED = Scenario(
    set_up,
    applied=partial(untouched_at, "2.0.0"),
    original=partial(untouched_at, "1.0.0"),
    arguments=("upgrade", HARMLESS, "--yes", "--set=restart-trial=0.5"),
    watch=partial(ObjectWitness, refs=[HERD.ref("cows", "default"), kinds.POD.ref("cows-0", "default")]),
)

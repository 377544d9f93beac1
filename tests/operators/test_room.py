"""How many more pods of a Deployment fit beside the pods that run."""

import uuid

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref, dig
from llmaz_migrate.operators.quotas import RESOURCE_QUOTA
from llmaz_migrate.operators.room import spare_replicas
from llmaz_migrate.sandbox.wait import wait_until

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
OURS, THEIRS = {"app": "ours"}, {"app": "theirs"}


class Site:
    """Two namespaces, and nodes that no other test's pods select."""

    def __init__(self, plane):
        self.client, self.live = plane.client, ClusterLive(Clusters(str(plane.kubeconfig), None))
        self.home, self.created = f"room-{uuid.uuid4().hex[:8]}", []
        self.other = f"{self.home}-other"
        for name in (self.home, self.other):
            self.create(kinds.NAMESPACE.new(name, metadata={"labels": {"site": name}}))
            wait_until(lambda name=name: self.client.get(kinds.SERVICE_ACCOUNT.ref("default", name)))

    def create(self, obj):
        self.client.create(obj)
        self.created.append(Ref.of(obj))

    def nodes(self, *zones, **spec):
        """One node for each zone, numbered from 0. None: it has no zone."""
        for zone in zones:
            name = f"{self.home}-{sum(ref.kind == kinds.NODE for ref in self.created)}"
            labels = {HOST: name, "site": self.home} | ({ZONE: zone} if zone else {})
            status = {"allocatable": {"cpu": "4", "pods": "10"}, "conditions": [{"type": "Ready", "status": "True"}]}
            self.create(kinds.NODE.new(name, metadata={"labels": labels}, status=status))
            # Admission taints a new node as not ready.
            self.client.patch(kinds.NODE.ref(name), {"spec": {"taints": None, **spec}})

    def pod(self, node, labels, spec, namespace=None):
        spec = spec | {"nodeName": f"{self.home}-{node}", "terminationGracePeriodSeconds": 0}
        name = f"pod-{len(self.created)}"
        self.create(kinds.POD.new(name, namespace or self.home, metadata={"labels": labels}, spec=spec))

    def spare(self, spec, replicas=3):
        template = {"metadata": {"labels": OURS}, "spec": spec | {"nodeSelector": {"site": self.home}}}
        deployment = kinds.DEPLOYMENT.new("ours", self.home, spec={"replicas": replicas, "template": template})
        return spare_replicas(self.live, deployment)


@pytest.fixture
def site(control_plane):
    site = Site(control_plane)
    yield site
    for ref in reversed(site.created):
        site.client.delete(ref)


def pod_spec(container=None, **fields):
    return {"containers": [{"name": "main", "image": "example.com/idle:1", **(container or {})}], **fields}


def avoiding(labels, key, **term):
    terms = [{"labelSelector": {"matchLabels": labels}, "topologyKey": key, **term}]
    return pod_spec(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})


def listening(hostNetwork=False, **port):
    return pod_spec({"ports": [{"containerPort": 80, **port}]}, hostNetwork=hostNetwork)


def test_two_replicas_that_avoid_each_other_fill_two_nodes_as_karpenters_do(site):
    site.nodes("a", "b")
    spec = avoiding(OURS, HOST)
    assert site.spare(spec) == 2
    for node in (0, 1):
        site.pod(node, OURS, spec)
    assert site.spare(spec) == site.spare(pod_spec()) == 0
    site.nodes("a")
    assert site.spare(spec) == 1


def test_a_term_for_its_own_replica_set_lets_new_pods_share_a_node_with_old_ones(site):
    site.nodes("a", "b")
    spec = avoiding(OURS, HOST, matchLabelKeys=["pod-template-hash"])
    for node in (0, 1):
        site.pod(node, OURS | {"pod-template-hash": "old"}, spec)
    assert site.spare(spec) == 2
    assert (
        site.spare(avoiding(OURS, HOST))
        == site.spare(avoiding(OURS, HOST, mismatchLabelKeys=["pod-template-hash"]))
        == 0
    )


def test_a_zone_is_closed_from_any_of_its_nodes_in_either_direction(site):
    site.nodes("a", "b", "b")
    site.nodes("a", unschedulable=True)
    assert site.spare(avoiding(OURS, ZONE)) == 2
    site.pod(3, THEIRS, avoiding(OURS, ZONE), site.other)  # its term is for its own namespace
    assert site.spare(avoiding(OURS, ZONE)) == 2
    site.pod(3, THEIRS, avoiding(OURS, ZONE, namespaces=[site.home]), site.other)
    assert site.spare(avoiding(OURS, ZONE)) == 1

    site.pod(1, THEIRS, pod_spec(), site.other)
    selectors = {"matchLabels": {"site": site.other}}, {}, {"matchLabels": {"site": "elsewhere"}}, None
    assert [site.spare(avoiding(THEIRS, ZONE, namespaceSelector=each)) for each in selectors] == [0, 0, 3, 3]
    site.nodes(None)
    assert site.spare(avoiding(OURS, ZONE)) == 3


def test_a_host_port_is_used_once_on_each_node(site):
    site.nodes("a", "a")
    site.pod(0, THEIRS, listening(hostNetwork=True), site.other)
    site.pod(1, THEIRS, listening(hostPort=81, hostIP="10.0.0.1"))
    assert site.spare(listening()) == 3
    assert site.spare(listening(hostNetwork=True)) == site.spare(listening(hostPort=80)) == 1
    assert site.spare(listening(hostPort=80, protocol="UDP")) == 2
    assert [site.spare(listening(hostPort=81, hostIP=ip)) for ip in (None, "10.0.0.1", "10.0.0.2")] == [1, 1, 2]


def test_a_manifest_may_have_nulls_and_no_replicas(site):
    site.nodes("a")
    nulls = dict.fromkeys(("affinity", "tolerations", "initContainers"))
    assert site.spare(pod_spec({"ports": None, "resources": None}, **nulls), replicas=None) == 1
    assert site.spare(pod_spec({"resources": {"limits": {"cpu": 1.5}, "requests": {"cpu": None}}})) == 2


def test_a_quota_counts_the_defaults_of_a_limit_range(site):
    site.nodes("a")
    limits = [{"type": "Container", "defaultRequest": {"cpu": "500m"}}]
    site.create(Kind("v1", "LimitRange").new("defaults", site.home, spec={"limits": limits}))
    site.create(RESOURCE_QUOTA.new("cpu", site.home, spec={"hard": {"requests.cpu": "1"}}))
    wait_until(lambda: dig(site.client.get(RESOURCE_QUOTA.ref("cpu", site.home)), "status", "used"))
    for spare in (2, 1):
        assert site.spare(pod_spec()) == spare
        site.pod(0, OURS, pod_spec())
    assert site.spare(pod_spec()) == 0

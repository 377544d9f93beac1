"""What move-operator takes along and what it leaves, as the plan explains it."""

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind
from tests.support.widgets import HOME, NAME, SERVICE
from tests.support.widgets.cluster import MOVE
from tests.support.widgets.manifest import LABELS, manifest

OWN_PODS = {"matchLabels": LABELS}
INGRESS = Kind("networking.k8s.io/v1", "Ingress")
FOUND = [
    f"ServiceAccount {HOME}/{NAME}: its pods run as it",
    f"Secret {HOME}/registry: its image is pulled with it; copied, and stays",
    f"Secret {HOME}/licence: the Role {NAME} names it",
    f"ConfigMap {HOME}/settings: its pods read it",
    f"ConfigMap {HOME}/read-by-api: --set also names it",
    f"PodMonitor {HOME}/scraping: it scrapes its pods",
    f"NetworkPolicy {HOME}/own: it selects its pods",
]
LEFT = [
    "PodMonitor default/afar: add the new namespace to its namespaceSelector",
    f"NetworkPolicy {HOME}/everyone: it selects other pods too",
    f"NetworkPolicy {HOME}/neighbours: its rules select pods of the old namespace",
    f"Ingress {HOME}/door: it routes to the old Service",
    f"ConfigMap unrelated in {HOME}: the operator does not refer to it",
]


def test_each_reference_is_followed_or_left_with_its_reason(install):
    objects = manifest("rotated")
    neighbours = {"ingress": [{"from": [{"podSelector": {}}]}]}
    objects.pod["imagePullSecrets"] = [{"name": "registry"}]
    objects.container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    objects.one(kinds.ROLE)["rules"].append(
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["licence"], "verbs": ["get"]}
    )
    objects[:0] = [
        *(kinds.CONFIG_MAP.new(name, HOME) for name in ("settings", "read-by-api", "unrelated")),
        *(kinds.SECRET.new(name, HOME) for name in ("registry", "licence")),
        kinds.POD_MONITOR.new("scraping", HOME, spec={"selector": OWN_PODS}),
        kinds.POD_MONITOR.new(
            "afar", "default", spec={"selector": OWN_PODS, "namespaceSelector": {"matchNames": [HOME]}}
        ),
        kinds.NETWORK_POLICY.new("own", HOME, spec={"podSelector": OWN_PODS, "ingress": [{}]}),
        kinds.NETWORK_POLICY.new("everyone", HOME, spec={"podSelector": {}, "ingress": [{}]}),
        kinds.NETWORK_POLICY.new("neighbours", HOME, spec={"podSelector": OWN_PODS, **neighbours}),
    ]
    cluster = install(objects)
    backend = {"service": {"name": SERVICE, "port": {"number": 443}}}
    cluster.client.create(INGRESS.new("door", HOME, spec={"defaultBackend": backend}))

    planned = " ".join(cluster.tool("plan", *MOVE, "--diff", "--set=also=configmap/read-by-api").split())

    assert [line for line in FOUND + LEFT if line not in planned] == [], planned
    assert "does not exist" in cluster.tool("plan", *MOVE, "--set=also=secret/missing", expect=3)

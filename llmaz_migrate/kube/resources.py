"""What the API server serves, and at which paths."""

from dataclasses import dataclass

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Obj

_USUAL_VERBS = frozenset({"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"})


@dataclass(frozen=True, slots=True)
class Resource:
    kind: Kind
    plural: str
    namespaced: bool
    verbs: frozenset[str] = _USUAL_VERBS


# Every supported cluster serves these, so naming one costs no request.
BUILT_IN = {
    resource.kind: resource
    for resource in (
        Resource(kinds.CONFIG_MAP, "configmaps", True),
        Resource(kinds.EVENT, "events", True),
        Resource(kinds.NAMESPACE, "namespaces", False, _USUAL_VERBS - {"deletecollection"}),
        Resource(kinds.NODE, "nodes", False),
        Resource(kinds.POD, "pods", True),
        Resource(kinds.SECRET, "secrets", True),
        Resource(kinds.SERVICE, "services", True),
        Resource(kinds.SERVICE_ACCOUNT, "serviceaccounts", True),
        Resource(kinds.DEPLOYMENT, "deployments", True),
        Resource(kinds.REPLICA_SET, "replicasets", True),
        Resource(kinds.LEASE, "leases", True),
        Resource(kinds.ENDPOINT_SLICE, "endpointslices", True),
        Resource(kinds.ROLE, "roles", True),
        Resource(kinds.ROLE_BINDING, "rolebindings", True),
        Resource(kinds.CLUSTER_ROLE, "clusterroles", False),
        Resource(kinds.CLUSTER_ROLE_BINDING, "clusterrolebindings", False),
        Resource(kinds.MUTATING_WEBHOOKS, "mutatingwebhookconfigurations", False),
        Resource(kinds.VALIDATING_WEBHOOKS, "validatingwebhookconfigurations", False),
        Resource(kinds.CRD, "customresourcedefinitions", False),
        Resource(kinds.API_SERVICE, "apiservices", False),
        Resource(kinds.DISRUPTION_BUDGET, "poddisruptionbudgets", True),
        Resource(kinds.AUTOSCALER, "horizontalpodautoscalers", True),
        Resource(kinds.INGRESS, "ingresses", True),
        Resource(kinds.NETWORK_POLICY, "networkpolicies", True),
    )
}


def root_of(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def listed_in(api_version: str, resource_list: Obj) -> list[Resource]:
    return [
        Resource(Kind(api_version, item["kind"]), item["name"], item["namespaced"], frozenset(item.get("verbs") or ()))
        for item in resource_list.get("resources") or []
        if "/" not in item["name"]
    ]


def versions_of(group: Obj) -> list[str]:
    """The group-versions of an APIGroup, the preferred one first."""
    versions = [group.get("preferredVersion"), *(group.get("versions") or [])]
    return list(dict.fromkeys(version["groupVersion"] for version in versions if version))

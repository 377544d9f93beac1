from collections import defaultdict

from llmaz_migrate.api import Migrator
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.permissions import lacking
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.operators.quotas import RESOURCE_QUOTA
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.control_plane import kubeconfig_with_token

OLD, NEW = lws.HOME, "llmaz-system"
CONTROLLER = kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, OLD)


def migrator(cluster, **options):
    return Migrator(str(cluster.kubeconfig), **options)


def findings(cluster, parameters=None, **options):
    """By code: each severity, cause and remedy as one text."""
    found = defaultdict(str)
    for finding in migrator(cluster, **options).plan(None, parameters).findings:
        found[finding.code] += f"{finding.severity}: {finding.cause}\n{finding.remedy}\n"
    return dict(found)


def move(cluster, parameters=None, *, until=None, on_failure="rollback", **options):
    tool = migrator(cluster, **options)
    return tool.apply(tool.plan(None, parameters), until=until, on_failure=on_failure)


def role_ref(kind, name):
    return {"apiGroup": kinds.ROLE.group, "kind": kind, "name": name}


def account(name, namespace):
    return {"kind": "ServiceAccount", "name": name, "namespace": namespace}


class User:
    """A ServiceAccount with exactly the permissions that it is granted. Stands in for a cluster in `migrator`."""

    def __init__(self, cluster, name, folder):
        self.cluster, self.name, self._grants = cluster, name, 0
        cluster.client.create(kinds.SERVICE_ACCOUNT.new(name, "default"))
        path = cluster.client.path(kinds.SERVICE_ACCOUNT, "default", name) + "/token"
        token = cluster.client.request("POST", path, {"spec": {}})["status"]["token"]
        self.kubeconfig = kubeconfig_with_token(cluster.sandbox.kubeconfig, token, folder / name)

    def grant(self, permissions):
        rules, self._grants = defaultdict(list), self._grants + 1
        for each in permissions:
            rules[each.namespace].append(_rule(each))
        name, subjects = f"{self.name}-{self._grants}", [account(self.name, "default")]
        for namespace, its_rules in rules.items():
            role, binding = (kinds.ROLE, kinds.ROLE_BINDING) if namespace else CLUSTER_WIDE
            self.cluster.client.create(role.new(name, namespace, rules=its_rules))
            self.cluster.client.create(
                binding.new(name, namespace, roleRef=role_ref(role.name, name), subjects=subjects)
            )
        live = ClusterLive(Clusters(str(self.kubeconfig), None))
        self.cluster.wait_until(lambda: not lacking(live, set(permissions)), "RBAC to catch up")


CLUSTER_WIDE = kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING


def _rule(permission):
    if permission.resource.startswith("/"):
        return {"verbs": [permission.verb], "nonResourceURLs": [permission.resource]}
    names = {"resourceNames": [permission.name]} if permission.name else {}
    return {"verbs": [permission.verb], "apiGroups": [permission.group], "resources": [permission.resource], **names}


def create(cluster, *objects):
    for obj in objects:
        cluster.client.create(obj)


def quota(cluster, name, hard, namespace=NEW, **spec):
    """Returns once the quota is in force."""
    ref = RESOURCE_QUOTA.ref(name, namespace)
    create(cluster, RESOURCE_QUOTA.new(name, namespace, spec={"hard": hard, **spec}))
    cluster.wait_until(lambda: dig(cluster.client.get(ref), "status", "used", default={}).keys() == hard.keys())
    return ref


def unprotected(cluster):
    """The cluster's objects without the keep annotation, which a rollback leaves in place."""
    objects = cluster.dump()
    for obj in objects.values():
        obj["metadata"]["annotations"].pop("helm.sh/resource-policy", None)
    return {name: obj for name, obj in objects.items() if "llmaz-migrate" not in (name_of(obj), Ref.of(obj).namespace)}

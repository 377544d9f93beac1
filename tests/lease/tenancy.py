"""Two API servers: the real kube-scheduler runs in a management cluster and holds its Lease in a tenant cluster."""

import base64
import json
import time
import uuid
from itertools import combinations

from llmaz_migrate.kube.mirror import Mirror
from llmaz_migrate.model import kinds
from llmaz_migrate.model.leases import holder_of
from llmaz_migrate.model.objects import Ref, dig, is_terminating, name_of
from llmaz_migrate.sandbox.control_plane import kubeconfig_with_token
from llmaz_migrate.sandbox.wait import wait_until
from tests.lease import scheduler
from tests.support.cluster import Cluster

MANAGEMENT, OLD, NEW = "management", "tenant-system", "tenant-leases"
NAME, FLAG = "scheduler", "leader-elect-resource-namespace"
DEPLOYMENT = kinds.DEPLOYMENT.ref(NAME, MANAGEMENT)
ACCOUNT = {"kind": "ServiceAccount", "name": "remote-scheduler", "namespace": OLD}
PARAMETERS = {
    "from-namespace": MANAGEMENT,
    "deployment": NAME,
    "flag": FLAG,
    "lease-namespace": NEW,
    "lease-context": "tenant",
}


def arguments(plan="move-lease", **changed):
    given = PARAMETERS | {name.replace("_", "-"): value for name, value in changed.items()}
    return (plan, *(f"--set={name}={value}" for name, value in given.items() if value is not None))


class Tenancy(Cluster):
    """The management cluster, with a kubeconfig that has the context `tenant` too."""

    def __init__(self, sandbox, tenant, edit=None, lease_name=""):
        sandbox.reset()
        super().__init__(both(sandbox, tenant), sandbox)
        self.tenant, self.lease_name = tenant, lease_name or f"election-{uuid.uuid4().hex[:6]}"
        token = self._set_up_tenant()
        kubeconfig = kubeconfig_with_token(tenant.kubeconfig, token, sandbox.folder / "as-scheduler").read_bytes()
        deployment = _deployment(self.lease_name)
        if edit:
            edit(deployment["spec"])
        self.client.create(kinds.NAMESPACE.new(MANAGEMENT))
        self.client.create(
            kinds.SECRET.new("tenant", MANAGEMENT, data={"kubeconfig": base64.b64encode(kubeconfig).decode()})
        )
        self.client.create(deployment)
        wait_until(lambda: self.leading_namespaces() == [OLD], "the scheduler to lead", seconds=120)

    def _set_up_tenant(self):
        client = self.tenant.client
        lease_rule = {"apiGroups": [kinds.LEASE.group], "resources": ["leases"], "verbs": ["get", "create", "update"]}
        for obj in (
            *map(kinds.NAMESPACE.new, (OLD, NEW)),
            kinds.SERVICE_ACCOUNT.new(ACCOUNT["name"], OLD),
            kinds.ROLE.new("election", OLD, rules=[lease_rule]),
            _binding(kinds.ROLE_BINDING, OLD, "Role", "election"),
            _binding(kinds.CLUSTER_ROLE_BINDING, "", "ClusterRole", "system:kube-scheduler"),
            _binding(kinds.CLUSTER_ROLE_BINDING, "", "ClusterRole", "system:volume-scheduler"),
        ):
            if not client.get(Ref.of(obj)):
                client.create(obj)
        for kind in (kinds.ROLE, kinds.ROLE_BINDING):  # of an earlier test
            for obj in client.list(kind, NEW):
                client.delete(kind.ref(name_of(obj), NEW))
        path = f"/api/v1/namespaces/{OLD}/serviceaccounts/{ACCOUNT['name']}/token"
        return client.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def leases(self):
        """The holders, by namespace."""
        found = self.tenant.client.list(kinds.LEASE, fields=f"metadata.name={self.lease_name}")
        return {lease["metadata"]["namespace"]: holder_of(lease) for lease in found}

    def pods(self):
        return [pod for pod in self.client.list(kinds.POD) if not is_terminating(pod)]

    def leading_namespaces(self):
        running = {name_of(pod) for pod in self.pods() if dig(pod, "status", "phase") == "Running"}
        return sorted(namespace for namespace, holder in self.leases().items() if holder.partition("_")[0] in running)

    def witness(self):
        return Succession(self)

    def in_tenant(self):
        """The names of all that is in the tenant cluster, as KIND NAMESPACE/NAME."""
        client = self.tenant.client
        listable = (each.kind for each in client.resources()[0] if "list" in each.verbs)
        return {
            f"{kind.name} {obj['metadata'].get('namespace', '')}/{name_of(obj)}"
            for kind in listable
            if kind.name not in ("Event", "ComponentStatus")
            for obj in client.list(kind, metadata_only=True)
        }

    def after_the_move(self, in_tenant):
        grant = f"llmaz-migrate-{self.lease_name}"
        made = {f"Lease {NEW}/{self.lease_name}", f"Role {NEW}/{grant}", f"RoleBinding {NEW}/{grant}"}
        return in_tenant - {f"Lease {OLD}/{self.lease_name}"} | made


class Succession:
    """Who led and when, by the schedulers' logs, and each change of holder in the order of the tenant's etcd."""

    requests = 0  # a scheduler serves none

    def __init__(self, tenancy):
        self._tenancy, self.events, self._holders = tenancy, [], {}

    def __enter__(self):
        client, self._began = self._tenancy.tenant.client, time.time()
        self._mirror = Mirror(client, kinds.LEASE, self._see, fields=f"metadata.name={self._tenancy.lease_name}")
        wait_until(self._mirror.synced.is_set, "the Leases")
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:
                wait_until(lambda: self._holders == self._tenancy.leases(), "the watch to catch up")
        finally:
            self._mirror.close()
        self.terms = scheduler.terms(self._tenancy.sandbox.folder, self._began)
        self.terms = [term for term in self.terms if term.lease.endswith(self._tenancy.lease_name)]

    def _see(self, lease, gone):
        namespace, holder = lease["metadata"]["namespace"], holder_of(lease)
        state = "gone" if gone else "led" if holder.startswith(NAME) else "fenced" if holder else "open"
        if next((each for place, each in reversed(self.events) if place == namespace), None) != state:
            self.events.append((namespace, state))
        self._holders[namespace] = holder
        if gone:
            del self._holders[namespace]

    @property
    def harm(self):
        overlaps = [f"{old} and {new} led at once" for old, new in combinations(self.terms, 2) if new.began < old.ended]
        return overlaps + ([] if self.terms and self.terms[-1].ended == float("inf") else ["nobody leads"])


def both(management, tenant, name="both"):
    config, other = (json.loads(plane.kubeconfig.read_text()) for plane in (management, tenant))
    for field in ("clusters", "users"):
        config[field].append(other[field][0] | {"name": "tenant"})
    config["contexts"].append({"name": "tenant", "context": {"cluster": "tenant", "user": "tenant"}})
    (path := management.folder / name).write_text(json.dumps(config))
    return path


def quick(spec):
    """An `edit` for tests that are not about time. Only the retries are quicker, so a busy machine loses no Lease."""
    container_of(spec)["args"].append("--leader-elect-retry-period=300ms")


def container_of(spec):
    return spec["template"]["spec"]["containers"][0]


def _binding(kind, namespace, role_kind, role):
    role_ref = {"apiGroup": kinds.ROLE.group, "kind": role_kind, "name": role}
    return kind.new(f"remote-{role}", namespace, roleRef=role_ref, subjects=[ACCOUNT])


def _deployment(lease_name):
    container = {
        "name": NAME,
        "image": "example.com/kube-scheduler:v1.34",
        "command": ["kube-scheduler"],
        "args": [f"--leader-elect-resource-name={lease_name}", f"--{FLAG}={OLD}"],
        "volumeMounts": [{"name": "tenant", "mountPath": scheduler.KUBECONFIG_MOUNT}],
    }
    pod = {"containers": [container], "volumes": [{"name": "tenant", "secret": {"secretName": "tenant"}}]}
    template = {"metadata": {"labels": {"app": NAME}}, "spec": pod}
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": NAME}}, "template": template}
    return kinds.DEPLOYMENT.new(NAME, MANAGEMENT, spec=spec)

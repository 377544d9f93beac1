"""move-lease for the kill harness: on the model of lws in a Helm release, and on the scheduler with two clusters."""

import base64
import json
from contextlib import ExitStack
from functools import partial

import yaml

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.handover.reconnect import LAST_RECONNECT
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Ref, annotations_of
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.operators.flags import Flag
from llmaz_migrate.operators.references import find_webhooks
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.control_plane import ControlPlane
from tests.crash.moves import steady_helm_cluster
from tests.crash.scenario import Scenario, light_witness
from tests.lease import tenancy

NEW, FLAG = "leases", Flag("manager", "model-lease-namespace")
DEPLOYMENT = kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, lws.HOME)
ARGUMENTS = (
    *("move-lease", f"--from-namespace={lws.HOME}", f"--lease-namespace={NEW}"),
    *(f"--set=deployment={lws.DEPLOYMENT_NAME}", f"--set=flag={FLAG}"),
)


def set_up(sandbox, helm_major=3):
    cluster = steady_helm_cluster(sandbox, helm_major)
    cluster.client.create(kinds.NAMESPACE.new(NEW))
    return cluster


def as_if_minutes_later(cluster):
    """The API server's idle connections take 90 s to close. Under a CA that is spelled otherwise it has none."""
    secret = cluster.client.get(kinds.SECRET.ref(lws.SECRET_NAME, lws.HOME))
    bundle = base64.b64encode(base64.b64decode(secret["data"]["ca.crt"]) + b"\n").decode()
    cluster.client.patch(Ref.of(secret), {"data": {"ca.crt": bundle}})

    def injected():
        return {hook.ca_bundle for hook in find_webhooks(live, lws.HOME, [lws.SERVICE_NAME])} == {bundle}

    live = ClusterLive(Clusters(str(cluster.kubeconfig), None))
    cluster.wait_until(injected, "the model to inject its CA")
    for pod in cluster.lws_pods():
        cluster.client.patch(Ref.of(pod), {"metadata": {"annotations": {LAST_RECONNECT: None}}})
    return cluster


def leads_in(namespace, cluster):
    leases = list(cluster.client.list(kinds.LEASE, fields=f"metadata.name={lws.LEASE_NAME}"))
    assert [Ref.of(lease).namespace for lease in leases] == [namespace], "a Lease or a fence is left"
    assert marks.FORMER_HOLDER not in annotations_of(leases[0])
    holder = leases[0]["spec"]["holderIdentity"].partition("_")[0]
    pods = {Ref.of(pod).name: FLAG.value(pod["spec"]) or lws.HOME for pod in cluster.lws_pods()}
    assert pods[holder] == namespace


def recorded_in(namespace, cluster):
    leads_in(namespace, cluster)
    release = ("llmaz", "--namespace=llmaz-system")
    history = json.loads(cluster.helm("history", *release, "--max=4", "--output=json").stdout)
    *earlier, latest = (revision["status"] for revision in history)
    assert latest == "deployed" and set(earlier) <= {"superseded"}, history
    objects = filter(None, yaml.load_all(cluster.helm("get", "manifest", *release).stdout, yaml.CSafeLoader))
    recorded = next(obj for obj in objects if Ref.of(obj) == DEPLOYMENT)
    assert FLAG.value(template_of(recorded)["spec"]) == (None if namespace == lws.HOME else namespace)


MOVE_LEASE = Scenario(
    set_up,
    applied=partial(recorded_in, NEW),
    original=partial(recorded_in, lws.HOME),
    arguments=("apply", *ARGUMENTS, "--yes"),
    watch=lambda cluster: light_witness(as_if_minutes_later(cluster)),
)


class OwnTenancy(tenancy.Tenancy):
    """Starts its tenant cluster, and ends it."""

    def __init__(self, sandbox):
        with ExitStack() as stack:
            super().__init__(sandbox, stack.enter_context(ControlPlane()), tenancy.quick, "election")
            self.at_first, self._stack = self.in_tenant(), stack.pop_all()

    def close(self):
        with self._stack:
            self.sandbox.reset()  # the schedulers would outlive their cluster
        super().close()


def leads_in_tenant(namespace, cluster):
    assert list(cluster.leases()) == cluster.leading_namespaces() == [namespace]
    moved = namespace == tenancy.NEW
    assert cluster.in_tenant() == (cluster.after_the_move(cluster.at_first) if moved else cluster.at_first)


TWO_CLUSTERS = Scenario(
    OwnTenancy,
    applied=partial(leads_in_tenant, tenancy.NEW),
    original=partial(leads_in_tenant, tenancy.OLD),
    arguments=("apply", *tenancy.arguments(), "--yes"),
    watch=OwnTenancy.witness,
)

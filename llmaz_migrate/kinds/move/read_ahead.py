"""What a move is about to read, in waves. Leaving something out here costs a round trip, and changes no result."""

from functools import partial
from operator import methodcaller

from llmaz_migrate.handover.probes import CONFIGURATION
from llmaz_migrate.helm import records
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, Permission, find_if_served
from llmaz_migrate.model.objects import Kind, Obj, Ref
from llmaz_migrate.model.pods import TEMPLATE_HASH, account_of, template_of
from llmaz_migrate.model.rbac import BINDING_KINDS
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.quotas import RESOURCE_QUOTA
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS

_IN_BOTH = (kinds.POD, kinds.DEPLOYMENT, kinds.SERVICE, kinds.DISRUPTION_BUDGET, kinds.NETWORK_POLICY)


def cluster(live: Live, others: list[Kind]) -> None:
    listed = (*WEBHOOK_CONFIG_KINDS, *BINDING_KINDS, kinds.NODE)
    asked = (Permission("*", "*", "*"), Permission("list", "", "nodes"), Permission("list", "", "pods"))
    live.read_ahead(
        [
            *(methodcaller("find", kind) for kind in listed),
            *(partial(find_if_served, kind=kind) for kind in (kinds.POD_MONITOR, kinds.SERVICE_MONITOR)),
            *(methodcaller("serves", kind) for kind in (*others, *AUTOSCALERS, kinds.CERTIFICATE, RESOURCE_QUOTA)),
            *(methodcaller("allowed", permission) for permission in asked),
        ]
    )


def namespaces(live: Live, deployment: Obj, target: str) -> None:
    source, pod_spec = Ref.of(deployment).namespace, template_of(deployment)["spec"]
    named = [(kinds.SERVICE_ACCOUNT, account_of(pod_spec)), *read_by(pod_spec)]
    refs = [*(kind.ref(name, source) for kind, name in named), *map(kinds.NAMESPACE.ref, (source, target))]
    listed = [(kind, namespace) for kind in _IN_BOTH for namespace in (source, target)]
    listed += [(kind, source) for kind in (kinds.ROLE_BINDING, kinds.LEASE, kinds.AUTOSCALER, kinds.INGRESS)]
    stubs = (kinds.DEPLOYMENT, kinds.CONFIG_MAP, kinds.SECRET)
    live.read_ahead(
        [
            partial(records.release_of, deployment=deployment),
            *(methodcaller("get", ref) for ref in refs),
            *(methodcaller("find", kind, namespace) for kind, namespace in (*listed, (RESOURCE_QUOTA, target))),
            *(methodcaller("find", kinds.POD, namespace, labels=TEMPLATE_HASH) for namespace in (source, target)),
            *(methodcaller("find", kind, source, metadata_only=True) for kind in stubs),
        ]
    )


def members(live: Live, side: Side, target: str) -> None:
    own = [*(member.ref for member in side.members), *filter(None, [side.lease])]
    refs = (*own, *(ref.kind.ref(ref.name, target) for ref in own), CONFIGURATION)
    live.read_ahead(methodcaller("get", ref) for ref in refs)

"""A namespaced object as it is in its new namespace, for live copies and the release's manifest alike."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

from llmaz_migrate.kinds.move.namespace_mentions import Rewriting
from llmaz_migrate.kinds.move.snapshot import Answers, Placement
from llmaz_migrate.model import addons, kinds
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.rbac import names_account, subject_for
from llmaz_migrate.operators.flags import with_flag
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.references import host_in

_LONGEST_COMMON_NAME = 64


@dataclass(frozen=True)
class Relocation:
    old: Side
    namespace: str
    pod_labels: dict[str, str]
    answers: Answers
    placement: Placement | None

    def of(self, obj: Obj) -> Obj:
        obj = Rewriting(self.old, self.namespace, self.answers).applied(obj)
        if self.placement and self.placement.flag and obj["kind"] == kinds.DEPLOYMENT.name:
            obj = with_flag(obj, self.placement.flag, self.placement.namespace)
        patches: dict[str, Callable[[Obj], Obj]] = {
            kinds.ROLE_BINDING.name: self._binding,
            addons.CERTIFICATE.name: self._certificate,
            addons.SERVICE_MONITOR.name: self._monitor,
            addons.POD_MONITOR.name: self._monitor,
        }
        patch = patches.get(obj["kind"], self._narrowing)(obj)
        result: Obj = merged(obj, patch | {"metadata": {"namespace": self.namespace}})
        return result

    def _narrowing(self, obj: Obj) -> Obj:
        specs: dict[str, Obj] = {
            kinds.SERVICE.name: {"selector": self.pod_labels},
            # Not its selector, which cannot change and must stay as the next chart renders it.
            kinds.DEPLOYMENT.name: {"template": {"metadata": {"labels": self.pod_labels}}},
            kinds.DISRUPTION_BUDGET.name: {"selector": {"matchLabels": self.pod_labels}},
            kinds.NETWORK_POLICY.name: {"podSelector": {"matchLabels": self.pod_labels}},
        }
        return {"spec": specs[obj["kind"]]} if self.pod_labels and obj["kind"] in specs else {}

    def _binding(self, obj: Obj) -> Obj:
        """Other subjects are dropped: nobody asked to give them permissions in the new namespace."""
        account = self.old.account
        here = merged(obj, {"metadata": {"namespace": account.namespace}})
        ours = [subject for subject in obj.get("subjects") or [] if names_account(subject, here, account)]
        return {"subjects": [subject_for(account.kind.ref(account.name, self.namespace), subject) for subject in ours]}

    def _certificate(self, obj: Obj) -> Obj:
        spec: Obj = {}
        if dig(obj, "spec", "isCA"):  # with another name it would be another CA
            return {}
        if names := dig(obj, "spec", "dnsNames"):
            spec["dnsNames"] = list(dict.fromkeys(map(self._host, names)))
        if name := dig(obj, "spec", "commonName"):
            spec["commonName"] = self._host(name) if len(self._host(name)) <= _LONGEST_COMMON_NAME else None
        return {"spec": spec}

    def _monitor(self, obj: Obj) -> Obj:
        spec = deepcopy(obj["spec"])
        if names := dig(spec, "namespaceSelector", "matchNames"):
            renamed = (self.namespace if name == self.old.namespace else name for name in names)
            spec["namespaceSelector"]["matchNames"] = list(dict.fromkeys(renamed))
        for endpoint in spec.get("endpoints") or spec.get("podMetricsEndpoints") or []:
            if name := dig(endpoint, "tlsConfig", "serverName"):
                endpoint["tlsConfig"]["serverName"] = self._host(name)
        return {"spec": spec}

    def _host(self, host: str) -> str:
        return host_in(host, self.old.namespace, self.namespace)

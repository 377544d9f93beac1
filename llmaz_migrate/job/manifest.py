"""The manifest that `job` prints."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from llmaz_migrate.api.results import Proposal
from llmaz_migrate.errors import BadInput
from llmaz_migrate.gitops.owners import NEVER_PRUNED
from llmaz_migrate.job import argocd, rbac, workload
from llmaz_migrate.job.request import Request
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.lease_rbac import account_subject
from llmaz_migrate.text.plain import dump

_LABEL = f"{marks.PREFIX}/job"
_BACK = "-rollback"
_LONGEST_NAME = 63 - len(_BACK)  # a Job's name becomes a label
_OURS = {marks.MANAGED_BY: marks.FIELD_MANAGER}
_NOT_ABOUT_THE_JOB = ("missing-permission",)  # but about whoever prints it
_KINDS = "jobs,configmaps,serviceaccounts,rolebindings,roles,clusterrolebindings,clusterroles"


@dataclass(frozen=True, slots=True)
class Manifest:
    title: str
    objects: tuple[Obj, ...] = ()
    removal: str = ""  # the command that deletes everything but the namespaces
    findings: tuple[Finding, ...] = ()
    allows: str = ""
    files: str = ""  # the command that gives the Job the user's files

    def yaml(self) -> str:
        if not self.objects:
            return ""
        header = (
            "# This ServiceAccount can escalate its own permissions. Delete it once the Job has finished:\n"
            f"#   {self.removal}\n"
            "# Do not use `kubectl delete -f`, which deletes any Namespace below with its contents.\n"
        )
        said = [self.allows, *(["The Job waits for its files:", f"  {self.files}"] if self.files else [])]
        header += "".join(f"# {line}\n" for each in said for line in each.splitlines())
        return header + "".join(f"---\n{dump(obj)}" for obj in self.objects)


def of(proposal: Proposal, request: Request) -> Manifest:
    if not (work := proposal.work):
        return Manifest(proposal.outline.title)
    if work.run.parameters.get("delete-namespace") and not request.rollback:
        raise BadInput(
            "A Job cannot delete the old namespace: its own Role is in there.",
            "Leave out --delete-namespace, and delete the namespace yourself afterwards.",
        )
    moot = (*_NOT_ABOUT_THE_JOB, *request.checks_to_skip)
    findings = tuple(finding for finding in proposal.findings if finding.code not in moot)
    replace(proposal, findings=findings).raise_if_refused()
    if request.argocd:
        argocd.require_no_self_heal(work.reading, proposal.outline.found)

    name = re.sub("[^a-z0-9]+", "-", f"llmaz-migrate-{work.run.plan['name']}")[:_LONGEST_NAME].rstrip("-")
    name += _BACK if request.rollback else ""
    identity = kinds.SERVICE_ACCOUNT.ref(name, request.state_namespace)
    needed = rbac.needed(proposal, work, request.state_namespace)
    files = request.upgrade.files if request.upgrade else {}
    own = list(account_with_rbac(identity, needed))
    making = ["kubectl", "create", "secret", "generic", name, f"--namespace={identity.namespace}"]
    if not request.rbac_only:
        arguments, driver = list(request.arguments(work)), rbac.helm_driver(work)
        uses_helm = hasattr(work.snapshot, "chart") or hasattr(work.snapshot, "upgrade")
        reads = bool(files) if uses_helm else None
        own += workload.objects(name, identity, request.image, arguments, request.plan_text, driver, reads)
    homes = {obj["metadata"].get("namespace", identity.namespace) for obj in own}
    objects = [
        *_namespaces(work.reading, homes, request.state_namespace),
        *(merged(obj, {"metadata": {"labels": {_LABEL: name}}}) for obj in own),
    ]
    return Manifest(
        proposal.outline.title,
        tuple(map(argocd.as_hook, objects) if request.argocd else objects),
        f"kubectl delete {_KINDS} --all-namespaces --selector={_LABEL}={name}",
        findings,
        rbac.in_words(needed),
        shlex.join([*making, *(f"--from-file={key}={path}" for key, path in files.items())]) * bool(files),
    )


def _namespaces(live: Live, names: set[str], state_namespace: str) -> Iterator[Obj]:
    """Only missing namespaces and this tool's own: applying over somebody else's could remove its labels."""
    for name in sorted(names):
        found = live.get(kinds.NAMESPACE.ref(name))
        if not found or (name == state_namespace and _OURS.items() <= labels_of(found).items()):
            labels = {"labels": _OURS} if name == state_namespace else {}
            yield kinds.NAMESPACE.new(name, metadata={**labels, "annotations": NEVER_PRUNED})


def account_with_rbac(account: Ref, permissions: Collection[Permission]) -> Iterator[Obj]:
    yield kinds.SERVICE_ACCOUNT.new(account.name, account.namespace, automountServiceAccountToken=False)
    distinct = [each for each in permissions if not _implied(each, permissions)]
    for namespace in sorted({each.namespace for each in distinct}):
        role = kinds.ROLE if namespace else kinds.CLUSTER_ROLE
        binding = kinds.ROLE_BINDING if namespace else kinds.CLUSTER_ROLE_BINDING
        yield role.new(account.name, namespace, rules=_rules([one for one in distinct if one.namespace == namespace]))
        reference = {"apiGroup": role.group, "kind": role.name, "name": account.name}
        yield binding.new(account.name, namespace, roleRef=reference, subjects=[account_subject(account)])


def _implied(rule: Permission, permissions: Collection[Permission]) -> bool:
    names, namespaces = ("", rule.name), ("", rule.namespace)
    wider = {replace(rule, name=name, namespace=namespace) for name in names for namespace in namespaces}
    return any(one in permissions for one in wider - {rule})


def _rules(permissions: list[Permission]) -> list[Obj]:
    """One rule for each resource and set of verbs."""
    verbs: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in sorted(permissions):
        verbs[each.group, each.resource, each.name].append(each.verb)
    rules: dict[tuple[object, ...], Obj] = {}
    for (group, resource, name), allowed in sorted(verbs.items()):
        is_url = resource.startswith("/")
        what = {"nonResourceURLs": [resource]} if is_url else {"apiGroups": [group], "resources": [resource]}
        rule = rules.setdefault((group, resource, bool(name), *allowed), what | {"verbs": allowed})
        if name:
            rule.setdefault("resourceNames", []).append(name)
    return list(rules.values())

"""Saved plans: a plan with its parameters, tied to one cluster and to the objects that it read."""

import hashlib
import json
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from llmaz_migrate.api.results import Proposal
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.kinds.procedure import ChartProcedure
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.redaction import is_secret
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.model.words import some
from llmaz_migrate.text.writer import write_atomically

_KIND = "saved-plan"
Fingerprints = dict[str, dict[str, str]]


class SavedPlan(Frozen):
    format: Literal[1] = 1
    kind: Literal["saved-plan"] = "saved-plan"
    server: str
    cluster_uid: str
    plan: Obj
    parameters: Parameters
    read: Fingerprints
    """For each object, a digest of each of its top-level fields. No content, so no secret."""
    upgrade: Obj | None = None
    """What `ChartProcedure.saved` gave."""
    file: str = Field(default="FILE", exclude=True)
    """Where it was read from."""

    @staticmethod
    def of(proposal: Proposal) -> "SavedPlan":
        if not proposal.work or proposal.resumes:
            raise Refused(f"There is no new run to save. {proposal.outline.title}", "See: llmaz-migrate status")
        run, procedure = proposal.work.run, proposal.work.procedure
        return SavedPlan(
            server=proposal.cluster.server,
            cluster_uid=proposal.cluster.uid,
            plan=run.plan,
            parameters=run.parameters,
            read=fingerprints(proposal),
            upgrade=procedure.saved() if isinstance(procedure, ChartProcedure) else None,
        )

    def write(self, path: Path) -> None:
        text = self.model_dump_json(indent=2, exclude=None if self.upgrade else {"upgrade"})
        write_atomically(path, (text + "\n").encode())

    def require_cluster(self, cluster: ClusterIdentity) -> None:
        known = cluster.uid and self.cluster_uid  # unknown to a user who may not read kube-system
        if cluster.uid != self.cluster_uid if known else cluster.server != self.server:
            raise Refused(
                f"The plan was saved for another cluster, at {self.server}; this is {cluster.server}.",
                f"Choose its cluster with --context. Or: {self.again}",
            )

    def require_current(self, proposal: Proposal) -> None:
        self.require_cluster(proposal.cluster)
        if not (proposal.work and proposal.has_work) or proposal.resumes:
            return
        if (then := self.plan["version"]) != (now := proposal.work.run.plan["version"]):
            raise Refused(f"The saved plan is stale: it has {self.plan['name']} {then}, and this is {now}.", self.again)
        if changes := differences(self.read, fingerprints(proposal)):
            raise Refused(f"The saved plan is stale: {some(changes, 20)}.", self.again)

    @property
    def release(self) -> Selection:
        """The release of a saved upgrade."""
        namespace = dig(self.upgrade, "release", "namespace") or dig(self.upgrade, "namespace")
        return Selection(dig(self.upgrade, "name"), namespace)

    @property
    def again(self) -> str:
        if not (upgrade := self.upgrade):
            plan = self.plan["name"] if self.plan["name"] in loader.known() else "PLAN"
            command = shlex.join(["llmaz-migrate", "plan", plan, "--out", self.file])
            return f"Make and review a new one, with the same parameters if it had any: {command}"
        options: Obj = {each.name: upgrade.get(each.name) for each in fields(UpgradeOptions)}
        options["namespace"] = self.release.namespace
        words = [upgrade.get("chart"), f"--version={upgrade['version']}" if upgrade.get("version") else None]
        words += [f"--release={self.release.release}"]
        words += UpgradeOptions(**options).flags
        command = shlex.join(["llmaz-migrate", "upgrade", *map(str, filter(None, words)), "--out", self.file])
        return f"Make and review a new one, with the same values if it had any: {command}"


def load(name_or_path: str) -> Plan | SavedPlan:
    """A built-in plan by name, a plan file, or a file that `plan --out` wrote. Needs no cluster."""
    document = loader.read(name_or_path)
    if not (isinstance(document.data, dict) and document.data.get("kind") == _KIND):
        if (plan := loader.from_document(document)).kind == "product":
            raise BadInput(f"The plan {plan.name} describes a chart, and has no steps.", "Run: llmaz-migrate upgrade")
        return plan
    try:
        saved = SavedPlan.model_validate(document.typed())
        loader.from_stored(saved.plan)
    except (ValidationError, KeyError):
        raise BadInput(
            f"{document.source} is a saved plan that was edited, or that a newer llmaz-migrate wrote.",
            "Save it again, with --out FILE.",
        ) from None
    return saved.model_copy(update={"file": name_or_path})


def fingerprints(proposal: Proposal) -> Fingerprints:
    if not proposal.work:
        return {}
    written = (change.target for step in proposal.steps for change in step.changes)
    examined = proposal.work.dry_run_result.examined if proposal.work.dry_run_result else ()
    run_id = proposal.work.run.id  # what is named after it has another name when the plan is applied
    refs = dict.fromkeys((*proposal.outline.found, *written, *examined))
    stable = (ref for ref in refs if ref.kind != kinds.LEASE and run_id not in ref.name)
    return {str(ref): _digests(ref, proposal.work.reading.get(ref)) for ref in stable}


def differences(then: Fingerprints, now: Fingerprints) -> list[str]:
    changes = [f"{name} is no longer part of it" for name in then if name not in now]
    for name, digests in now.items():
        if name not in then:
            changes.append(f"{name} is new to it")
        elif bool(digests) != bool(then[name]):
            changes.append(f"{name} was {'created' if digests else 'deleted'}")
        elif edited := sorted({key for key, _ in digests.items() ^ then[name].items()}):
            changes.append(f"{name} changed ({', '.join(edited)})")
    return changes


def _digests(ref: Ref, obj: Obj | None) -> dict[str, str]:
    if obj is None:
        return {}
    if is_secret(ref):  # even a digest would let a weak password be guessed
        return {"version": obj["metadata"]["resourceVersion"]}
    texts = {key: json.dumps(value, sort_keys=True) for key, value in declared(obj).items()}
    digests = {key: hashlib.sha256(text.encode()).hexdigest()[:16] for key, text in texts.items()}
    return {key: digest for key, digest in digests.items() if key not in ("apiVersion", "kind")}

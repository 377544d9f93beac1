"""A Proposal's steps, and those of its rollback, as blocks of shell commands."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from llmaz_migrate.api.results import Work
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import Rehearsal, StepPreview
from llmaz_migrate.handover.gates.leader import Leading, StoppedLeading
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.checks import HelmUntouched
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.kinds.move.snapshot import Move, MoveSnapshot
from llmaz_migrate.kinds.record_edits import deployed_record
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Action, Change, Gate, Note, Task
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig
from llmaz_migrate.model.pods import TEMPLATE_HASH, belongs_to
from llmaz_migrate.model.rbac import bindings
from llmaz_migrate.model.run import Direction
from llmaz_migrate.report.markdown import one_line
from llmaz_migrate.runbook import commands
from llmaz_migrate.runbook.script import Script
from llmaz_migrate.runbook.unfit import NotByHand

BACK = "back-"  # tools/2-objects.sh matches this prefix


@dataclass(frozen=True, slots=True)
class Block:
    name: str
    commands: tuple[str, ...]
    checks: tuple[str, ...]  # each completes "It succeeds only if ..."
    notes: tuple[str, ...] = ()


def both_ways(work: Work, found: tuple[Ref, ...]) -> tuple[list[Block], list[Block]]:
    snapshot, rehearsal = work.snapshot, _RehearsalWithPods(work.reading)
    script = Script(work.reading, found, work.run.id)
    release: ReleaseRef | None = getattr(snapshot, "release", None)
    if isinstance(snapshot, MoveSnapshot) and snapshot.original.lease:
        rehearsal.assume_led(snapshot.original.deployment, snapshot.original.lease)

    def written(direction: Direction) -> list[Block]:
        if isinstance(snapshot, MoveSnapshot):
            script.move = Move(snapshot, direction, work.run.id, api_server_wait=0)
        steps = rehearsal.play(work.procedure.steps(snapshot, direction))
        made = [_block(step, script) for step in steps]
        owners = tuple(_field_owners(release, rehearsal, script))
        made.append(Block("field-owners", owners, ("no field of Helm's objects is owned by this page any more",)))
        return [block for block in made if block.commands]

    forward, backward = written("forward"), written("backward")
    helm = tuple(commands.for_gate(HelmUntouched(release, work.run.id), script)) if release else ()
    saving = (*script.saving(), *_same_bindings(script), *helm)
    forward.insert(0, Block("save", saving, ("the cluster is still as it was when this page was printed",)))
    backward.insert(0, Block("check", (*helm, *_not_outdated(script)), ("what was saved is not out of date",)))
    return forward, [replace(block, name=BACK + block.name) for block in backward]


def _block(step: StepPreview, script: Script) -> Block:
    waits = [action for action in step.actions if isinstance(action, Gate)]
    # Before the block changes anything, so that the bookmark precedes the old leader's termination.
    lines = [script.call("bookmark", gate.deployment) for gate in waits if isinstance(gate, StoppedLeading)]
    said = []
    for action in step.actions:
        if isinstance(action, Task):
            raise NotByHand(f"a page cannot do this: {action.why}")
        if isinstance(action, Change):
            said += [(action.why, line) for line in commands.for_change(action, script)]
        elif isinstance(action, Gate):
            said += [(f"check: {action.reason}", line) for line in commands.for_gate(action, script)]
    for why, group in groupby(said, lambda pair: pair[0]):
        lines += [f"# {one_line(why)}", *(line for _, line in group)]
    checks = [gate.reason for gate in waits if any(why == f"check: {gate.reason}" for why, _ in said)]
    notes = tuple(action.text for action in step.actions if isinstance(action, Note))
    if step.name == "drain":
        notes += ("Paste the next block at once: from this one on, there is no leader.",)
    return Block(step.name, tuple(lines), tuple(dict.fromkeys(checks)) or ("each change reads back as made",), notes)


def _field_owners(release: ReleaseRef | None, afterwards: Live, script: Script) -> Iterator[str]:
    """For a release that Helm 4 applies server-side. No rehearsal has this: only a server tracks field managers."""
    record = deployed_record(afterwards, release)
    if not (release and record and record.server_side):
        return
    documents = manifest.parse(record.manifest)
    yield script.call("read_manifest", release.namespace, release.name)
    for ref in script.written:
        if any(document.is_for(ref, release.namespace) for document in documents):
            yield script.call("give_to_helm", ref)


def _same_bindings(script: Script) -> Iterator[str]:
    """A binding that the page does not know would lose its effect when the old ServiceAccount is deleted."""
    if script.move:
        account = script.move.snapshot.original.account
        known = [f"{ref.namespace}/{ref.name}" for ref in map(Ref.of, bindings(script.before, account))]
        yield script.call("bound_only_by", account.namespace, account.name, json.dumps(known))


def _not_outdated(script: Script) -> Iterator[str]:
    if script.move:
        moved = script.move.snapshot.moved
        yield script.call("still", moved.deployment, ".spec.template.spec.containers[].image")
        if moved.certificate:
            yield script.call("still", moved.certificate, '.data["ca.crt"]')


class _RehearsalWithPods(Rehearsal):
    """Pods start, lead and terminate as their Deployments say. Steps skip the waits for pods that they do not see."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._started: dict[Ref, list[Obj]] = {}

    def assume_led(self, deployment: Ref, lease: Ref) -> None:
        """Whoever leads when the page is printed, somebody may when it is run."""
        pod = _pod_of(deployment)
        self._started[deployment] = [pod]
        spec = {"holderIdentity": pod["metadata"]["name"], "leaseDurationSeconds": 1}
        if self.get(lease):
            self._take(Change(lease, {}, {"spec": spec}, ""))
        else:
            self._take(Change(lease, None, lease.kind.new(lease.name, lease.namespace, spec=spec), ""))

    def _take(self, action: Action) -> Action:
        if isinstance(action, Running):
            self._started[action.deployment] = [_pod_of(action.deployment)]
        elif isinstance(action, Leading):
            self.assume_led(action.deployment, action.lease)
        elif isinstance(action, Change) and _stops_pods(action):
            self._started[action.target] = []
        return super()._take(action)

    def find(self, kind: Kind, namespace: str = "", **filters: Any) -> Iterable[Obj]:
        found = super().find(kind, namespace, **filters)
        if kind != kinds.POD:
            return found
        here = {ref.name: pods for ref, pods in self._started.items() if ref.namespace == namespace}
        others = (pod for pod in found if not any(belongs_to(pod, name) for name in here))
        return [*others, *(pod for pods in here.values() for pod in pods)]

    def contents(self, namespace: str) -> tuple[list[Obj], list[str]]:
        """As if empty: the page itself looks before it deletes a namespace."""
        return [], []


def _stops_pods(change: Change) -> bool:
    return change.target.kind == kinds.DEPLOYMENT and (not change.after or dig(change.after, "spec", "replicas") == 0)


def _pod_of(deployment: Ref) -> Obj:
    metadata = {
        "labels": {TEMPLATE_HASH: "any"},
        "ownerReferences": [{"kind": kinds.REPLICA_SET.name, "name": f"{deployment.name}-any"}],
    }
    return kinds.POD.new(f"{deployment.name}-any-pod", deployment.namespace, metadata=metadata)

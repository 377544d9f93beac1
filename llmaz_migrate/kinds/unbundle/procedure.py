"""The procedure for a plan of the kind `unbundle`: it splits the release, and upgrades the new one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import Rehearsal, StepPreview
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import checks as helm_checks
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.records import ReleaseRef, release_of
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.bundle import product
from llmaz_migrate.kinds.bundle.operator import Operator
from llmaz_migrate.kinds.bundle.procedure import BundleProcedure
from llmaz_migrate.kinds.bundle.snapshot import BundleSnapshot
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.procedure import MoveProcedure
from llmaz_migrate.kinds.procedure import DryRunResult, Footprint, Health, NextStep, Outline, Procedure, Settled, advice
from llmaz_migrate.kinds.unbundle.plan import UnbundlePlan
from llmaz_migrate.kinds.unbundle.split import Split
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, release_plans
from llmaz_migrate.kinds.upgrade.request import requested
from llmaz_migrate.kinds.upgrade.survey import of_chart
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Step, create
from llmaz_migrate.model.findings import Finding, error
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.model.run import Direction, Run
from llmaz_migrate.model.words import counted
from llmaz_migrate.operators.product import image_version
from llmaz_migrate.release.manifest import Manifest
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT
from llmaz_migrate.values.release_values import ValueRules

_TO_ALLOW_RESTARTS = "apply the plan with --set allow-restarts=true"


class UnbundleSnapshot(Frozen):
    split: Split
    namespace: Obj
    """The new release's Namespace, in case it is missing."""
    plan: Obj
    upgrade: BundleSnapshot


class UnbundleProcedure(Procedure[UnbundlePlan, UnbundleSnapshot]):
    snapshot_type = UnbundleSnapshot
    _planned: tuple[BundleProcedure, Rehearsal] | None = None

    def check_parameters(self) -> None:
        if without_credentials(chart := str(self.parameters["chart"])) != chart:
            raise BadInput(
                "chart: a parameter is stored and shown, so it cannot hold a password.",
                "Sign in with Helm, or download the chart first.",
            )

    def discover(self, live: Live) -> UnbundleSnapshot | Settled:
        plans, name = release_plans(self.plan.product), self.plan.release
        move_plan = product.move_plan_of(plans[-1])
        controllers, operators = product.deployments(live, plans[-1])
        parents = {records.owner_of(each) for each in controllers} - {None}
        owned = [(owner, each) for each in operators if (owner := records.owner_of(each))]
        bundled = [each for owner, each in owned if owner in parents and self.run_options.release in (None, owner[0])]
        if not bundled and (apart := [owner for owner, _ in owned if owner not in parents]):
            return Settled(f"{name} has a release of its own already: {apart[0][0]} in {apart[0][1]}.")
        if len(bundled) != 1 or not (parent := release_of(live, bundled[0])):
            raise Refused(
                f"{counted(len(bundled), 'Helm release')} of {self.plan.product} here "
                f"bundle {name}, and this plan needs exactly one, with a release Secret.",
                "Check the context, or choose with --release.",
            )
        chart, version = str(self.parameters["chart"]), self.parameters.get("chart-version")
        split = self._split(live, bundled[0], parent, plans, move_plan)
        options = UpgradeOptions(
            split.child.namespace,
            allow_restarts=self.parameters.get("allow-restarts") is True,
            ignore_conditions=self.parameters.get("ignore-conditions") is True,
        )
        helm = Helm(self.run_options.kubeconfig, self.run_options.context)
        request = requested(helm, chart, (version and str(version)) or None, options)
        if request.product != name:
            raise BadInput(f"{request.chart.shown} is a chart of {request.product}.", f"Name {name}'s own chart.")
        assert isinstance(live, Reading)
        rehearsal = Rehearsal(live)
        rehearsal.play([Step("split", partial(split.apply, self.run_options.run_id))])
        # The new release is surveyed in a rehearsal in which it has been split off.
        replicas = {paths.split(self.plan.replicas_value): bundled[0]["spec"]["replicas"]}
        survey = of_chart(rehearsal, helm, request, name, ValueRules(as_running=replicas))
        survey.require_runnable()
        upgrade = BundleProcedure(request.plan, replace(self.run_options, release=name), request)
        operator = Operator(move_plan, rehearsal.get(Ref.of(bundled[0])), survey.desired)
        move = upgrade.move_of(operator, rehearsal)
        hints = replace(operator.hints(move.snapshot if move else None), to_allow_restarts=_TO_ALLOW_RESTARTS)
        self._planned, snapshot = (upgrade, rehearsal), upgrade.snapshot_of(replace(survey, hints=hints), move)
        home = move.snapshot.moved.namespace_body if move else kinds.NAMESPACE.new(split.child.namespace)
        plan = request.plan.model_dump(mode="json")
        return UnbundleSnapshot(split=split, namespace=home, plan=plan, upgrade=snapshot)

    def checks(self, snapshot: UnbundleSnapshot, live: Live) -> Iterator[Finding]:
        assert self._planned
        upgrade, rehearsal = self._planned
        yield from helm_checks.history(live, snapshot.split.parent)
        yield from upgrade.checks(snapshot.upgrade, rehearsal)

    def dry_run(self, snapshot: UnbundleSnapshot, steps: Sequence[StepPreview], reading: Reading) -> DryRunResult:
        return self._upgrade(snapshot).dry_run(snapshot.upgrade, steps, reading)

    def at_start(self, snapshot: UnbundleSnapshot, live: Live) -> UnbundleSnapshot:
        return snapshot.model_copy(update={"upgrade": self._upgrade(snapshot).at_start(snapshot.upgrade, live)})

    def rechecks(self, snapshot: UnbundleSnapshot, direction: Direction, live: Live) -> Iterator[Finding]:
        parent, name = snapshot.split.parent, self.plan.release
        remedy = f"Upgrade or roll back {name} by itself: llmaz-migrate upgrade CHART"
        if not record_edits.deployed_record(live, parent):
            cause = f"The release {parent.name} is gone, so {name} can neither leave nor rejoin it."
            yield error("helm-not-deployed", cause, remedy)
        elif snapshot.split.has_moved_on(live, self.run_options.run_id):
            yield error("release-moved-on", f"The release {name} has lost the revision that this run created.", remedy)
        elif snapshot.split.exists(live):
            yield from self._upgrade(snapshot).rechecks(snapshot.upgrade, direction, live)

    def steps(self, snapshot: UnbundleSnapshot, direction: Direction) -> list[Step]:
        steps, run_id = self._upgrade(snapshot).steps(snapshot.upgrade, direction), self.run_options.run_id
        if direction == "forward":
            return [Step("split", partial(_split, snapshot, run_id)), *steps]
        guarded = [replace(step, actions=partial(_while_split, snapshot.split, step.actions)) for step in steps]
        return [*guarded, Step("split", partial(snapshot.split.undo, run_id))]

    def afterwards(self, snapshot: UnbundleSnapshot, direction: Direction, live: Live) -> Iterator[NextStep]:
        if direction == "backward":
            yield from self._upgrade(snapshot).afterwards(snapshot.upgrade, direction, live, snapshot.split.refs)

    def outline(self, snapshot: UnbundleSnapshot, direction: Direction) -> Outline:
        parent, child, forward = snapshot.split.parent, snapshot.split.child, direction == "forward"
        inner = self._upgrade(snapshot).outline(snapshot.upgrade, direction)
        split = f"Give {child.name} a release of its own"
        rejoin = f"Put {child.name} back into the release {parent.name}"
        facts = {"Leaves" if forward else "Joins": f"{parent.name} in {parent.namespace}"} | inner.facts
        afterwards = (*advice(self.plan.afterwards, self.parameters, child), *inner.afterwards) if forward else ()
        return replace(inner, title=split if forward else rejoin, facts=facts, afterwards=afterwards)

    def footprint(self, snapshot: UnbundleSnapshot) -> Footprint:
        inner = self._upgrade(snapshot).footprint(snapshot.upgrade)
        both = tuple((each.name, each.namespace) for each in (snapshot.split.parent, snapshot.split.child))
        return Footprint(replace(inner.subject, releases=both), inner.watched, tuple(home for _, home in both))

    def health_of_run(self, snapshot: UnbundleSnapshot, run: Run, live: Live) -> Health:
        return Health({}) if run.finished else self._upgrade(snapshot).health_of_run(snapshot.upgrade, run, live)

    def health(self, live: Live, *, probe: bool) -> Health:
        plan = product.move_plan_of(release_plans(self.plan.product)[-1])
        return MoveProcedure(plan, replace(self.run_options, parameters={}, release=None)).health(live, probe=probe)

    def _upgrade(self, snapshot: UnbundleSnapshot) -> BundleProcedure:
        if self._planned:
            return self._planned[0]
        run_options = replace(self.run_options, release=self.plan.release)
        return BundleProcedure(ReleasePlan.model_validate(snapshot.plan), run_options)

    def _split(
        self, live: Live, operator: Obj, parent: ReleaseRef, plans: list[ReleasePlan], move_plan: MovePlan
    ) -> Split:
        name, home = self.plan.release, str(self.parameters.get("to-namespace") or Ref.of(operator).namespace)
        if records.find_history(live, name, home):
            raise Refused(
                f"A release {name} exists in {home} already.", "Choose another namespace with --to-namespace."
            )
        record = record_edits.deployed_record(live, parent) or records.Record({})
        recorded = manifest.parse(record.manifest)
        own = [each for each in recorded if any(fnmatchcase(each.source, one) for one in self.plan.sources)]
        documents = Manifest(live, own, parent.namespace).refs
        version = product.installed_version(live, plans, parent.name)
        running = image_version(operator, move_plan.operator.container)
        if Ref.of(operator) not in documents or not (version and running):
            raise Refused(
                f"The manifest of {parent.name} does not show which objects are {name}'s, or an image has no version.",
                "A post-renderer that drops the comments `# Source:` has that effect. Upgrade once without it.",
            )
        config, subchart = record.release.get("config") or {}, documents[Ref.of(operator)].subchart
        own_values = paths.at(config, subchart) if subchart[-1:] == (name,) else None
        under = subchart[:-1] if subchart[-1:] == (name,) else subchart
        installed = next((each for each in reversed(plans) if each.number <= version), plans[0])
        switch = under + paths.split(installed.bundled.switch)
        return Split(
            parent=parent,
            child=ReleaseRef(name=name, namespace=home, revision=1, driver=parent.driver),
            refs=tuple(documents),
            chart={"apiVersion": "v2", "name": name, "version": str(running), "appVersion": f"v{running}"},
            values=own_values if isinstance(own_values, dict) else {},
            switch=switch,
            switch_before={} if (was := paths.at(config, switch)) is ABSENT else {"value": was},
        )


def _split(snapshot: UnbundleSnapshot, run_id: str, live: Live) -> Actions:
    if not live.get(Ref.of(snapshot.namespace)):
        yield create(snapshot.namespace, "for the new release")
    yield from snapshot.split.apply(run_id, live)


def _while_split(split: Split, actions: Callable[[Live], Actions], live: Live) -> Actions:
    return actions(live) if split.exists(live) else iter(())

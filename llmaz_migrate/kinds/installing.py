"""`upgrade --install` for a release that is absent. Helm installs it. A label on its revision replaces a journal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from llmaz_migrate.errors import BadInput, StepFailed
from llmaz_migrate.handover.gates.objects import Gone
from llmaz_migrate.helm import flags, manifest, notes, post_renderer, recorded, records, releases, revisions, storage
from llmaz_migrate.helm.chart import Archive, Chart
from llmaz_migrate.helm.hooks import hook_in
from llmaz_migrate.helm.program import Helm, HelmFailed, workdir
from llmaz_migrate.helm.records import INSTALL, RUN_LABEL, Revision
from llmaz_migrate.helm.templates import arguments, render
from llmaz_migrate.kinds.procedure import NextStep, Outline, RunOptions
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Retried, Step, Task, amend, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, is_terminating, name_of
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.subject import Subject
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.release.manifest import Manifest, existing, in_namespace


def if_absent(live: Live, request: Request, run_options: RunOptions) -> "Install | None":
    """None if there is a release to upgrade."""
    name, namespace = run_options.release, request.options.namespace
    if request.options.apply_objects:
        return None
    if not name:
        if any(each.chart == request.product for each in releases.every(live, None, namespace)):
            return None
        raise BadInput("--install needs the release's name.", "Run: llmaz-migrate upgrade RELEASE CHART --install")
    helm = Helm(run_options.kubeconfig, run_options.context, storage.driver_for_install())
    if not namespace:
        if (found := releases.every(live, name))[1:]:
            return None  # the upgrade asks which one is meant
        namespace = found[0].namespace if found else helm.default_namespace()
    history = records.find_history(live, name, namespace)
    chart = request.chart.model_copy(update={"release": name, "namespace": namespace})
    label = INSTALL + request.digest[:16]
    install = Install(helm, request.archive, chart, label, history, run_options.parameters)
    if not history or history[-1].status == "uninstalled" or install.repeated:
        return install
    # Another command's interrupted install may be in use already. It is then upgraded, as Helm does a failed one.
    is_unused = install.interrupted and not _objects_of(live, history[-1], chart)
    return install if is_unused else None


@dataclass(frozen=True)
class Install:
    helm: Helm
    archive: Archive
    chart: Chart = field(repr=False)
    label: str  # the same for the same command
    history: Sequence[Revision]
    timings: Parameters

    @property
    def subject(self) -> Subject:
        return Subject(((self.chart.release, self.chart.namespace),))

    @property
    def interrupted(self) -> list[Revision]:
        """The revisions of our installs that did not finish, newest first."""
        if records.deployed(list(self.history)):
            return []
        return list(takewhile(lambda each: each.is_interrupted_install, reversed(self.history)))

    @property
    def repeated(self) -> Revision | None:
        """The revision of this command's first attempt. Its manifest is used again, with any generated password."""
        same = list(takewhile(lambda each: each.begun_by == self.label, self.interrupted))
        return same[-1] if same else None

    @property
    def step(self) -> Step:
        return Step("install", self._actions, summary=f"helm install of chart {self.chart.version}")

    def outline(self) -> Outline:
        chart, rendering = self.chart, render(self.helm, self.archive, self.chart, as_install=True)
        objects = [each.obj for each in (*rendering.crds, *rendering.documents)]
        facts = {
            "Release": f"{chart.release} in {chart.namespace}",
            "Chart": f"{chart.shown}, version {chart.version}",
            "Creates": counted(len(objects), "object"),
            "CRDs": some((name_of(each) for each in objects if each["kind"] == kinds.CRD.name), 50),
            "Finishes": f"the interrupted install of revision {self.repeated.number}" if self.repeated else "",
        }
        title = f"Install {self.archive.chart.metadata.get('name')} v{chart.version.removeprefix('v')}"
        return Outline(title, {label: fact for label, fact in facts.items() if fact})

    def is_current(self, live: Live) -> bool:
        return self._history(live) == list(self.history)

    def afterwards(self, live: Live) -> tuple[NextStep, ...]:
        record = records.deployed_record(live, self.chart.release, self.chart.namespace)
        text = notes.shown(record) if record and not flags.is_on(self.chart.flags, "--hide-notes") else ""
        return (NextStep(f"The chart's notes:\n{text}"),) if text else ()

    def _history(self, live: Live) -> list[Revision]:
        return records.find_history(live, self.chart.release, self.chart.namespace)

    def _actions(self, live: Live) -> Actions:
        archive, chart = self.archive, self.chart
        for revision in self.interrupted[:1]:
            yield from self._clear(live, revision)
        if self.repeated:
            archive = Archive.of(recorded.as_chart(records.read(live, self.repeated)[1], "install"))
            chart = chart.model_copy(update={"values": (), "flags": flags.without_render_flags(chart.flags)})
        yield (helm := _HelmInstall(self.helm, archive, chart, self.label))
        yield Retried(partial(self._finish, live))
        if helm.failure:
            raise StepFailed(f"helm install failed: {helm.failure}", "Remove the cause, then run this again.")

    def _clear(self, live: Live, revision: Revision) -> Actions:
        """Removes what would make Helm fail: the pending status, and hooks that it does not delete before creation."""
        if revision.pending:
            yield from revisions.set_status(live, revision, "failed")
        stored = records.read(live, revision)[1].release.get("hooks") or ()
        for hook in filter(None, (hook_in(each) for one in stored for each in manifest.parse(one["manifest"]))):
            ref = Ref.of(in_namespace(live, hook.obj, self.chart.namespace))
            is_in_the_way = hook.on_install and not hook.is_deleted_before_creation
            found = live.get(ref) if is_in_the_way and live.serves(ref.kind) else None
            is_ours = found and found["metadata"]["creationTimestamp"] >= self.interrupted[-1].created
            if found and is_ours and ref.kind.name not in kinds.HOLD_DATA:
                yield delete(found, "a hook of the interrupted install")
                yield Gone(ref)
        # With --atomic, Helm may have begun to uninstall.
        yield from (Gone(Ref.of(each)) for each in _objects_of(live, revision, self.chart) if is_terminating(each))

    def _finish(self, live: Live) -> Actions:
        source = self.repeated.ref if self.repeated else self.chart.recorded
        for revision in reversed([each for each in self._history(live) if each.begun_by.startswith(INSTALL)]):
            if source and revision.number > self.history[-1].number:
                yield from recorded.restore(live, revision, source)
            unlabelled = {"metadata": {"labels": {RUN_LABEL: None}}}
            yield from amend(records.read(live, revision)[0], unlabelled, "Helm has exited")


def _objects_of(live: Live, revision: Revision, chart: Chart) -> list[Obj]:
    refs = [ref for ref in Manifest.recorded(live, revision, chart.namespace).refs if live.serves(ref.kind)]
    return [obj for obj in existing(live, refs).values() if records.owner_of(obj) == (chart.release, chart.namespace)]


@dataclass
class _HelmInstall(Task):
    helm: Helm
    archive: Archive
    chart: Chart = field(repr=False)
    label: str
    failure: str = ""

    @property
    def why(self) -> str:
        return f"helm install of the chart {self.chart.version}"

    def run(self, pulse: Callable[[], None]) -> None:
        """Not `upgrade --install`, which would upgrade with no check if somebody has just installed the release."""
        own = ["--replace", f"--labels={RUN_LABEL}={self.label}"]
        if flags.is_atomic(self.chart.flags):
            own.append("--atomic" if self.helm.major() == 3 else "--rollback-on-failure")
        if (server_side := flags.server_side(self.chart.flags)) is not None:  # `helm install` has no "auto"
            own.append(f"--server-side={str(server_side).lower()}")
        with workdir() as work:
            editing, variables = post_renderer.installed(self.helm, work, self.chart, None)
            words = arguments(work, self.archive, self.chart, "install")
            try:
                self.helm.run(work, "install", *own, *editing, *words, pulse=pulse, **variables)
            except HelmFailed as failure:
                self.failure = str(failure)

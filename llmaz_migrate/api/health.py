"""The health of the selected releases, for `verify` and `status`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from llmaz_migrate.api.history import reopened
from llmaz_migrate.api.proposer import Proposer, graded, prepared
from llmaz_migrate.catalog import loader
from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.handover.health import leaderless
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds import bundling, charts
from llmaz_migrate.kinds.procedure import AnyProcedure, Health
from llmaz_migrate.model.findings import error
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.subject import ReleaseName


@dataclass(frozen=True)
class Examination:
    proposer: Proposer
    reading: Reading

    def verified(self, procedure: AnyProcedure | None) -> Health:
        """Probes what `procedure` is about, or else each selected release."""
        default = prepared(loader.load(loader.DEFAULT_PLAN), {}, self.proposer.run_options)
        parts = [procedure.health(self.reading, probe=True)] if procedure else self._everything(default, probe=True)
        if not parts and not self.proposer.unfinished:
            where = f" in {namespace}" if (namespace := self.proposer.selection.namespace) else ""
            raise Refused(f"There is no release to verify{where}.", "Check the context, --release and -n.")
        selection = self.proposer.selection
        elsewhere = selection.namespace and not (selection.release or self._is_selected(default))
        if (procedure or default).plan.name == default.plan.name and not elsewhere:  # then it is about the products too
            unmet = charts.unmet_requirements(self.reading, self.proposer.run_options.release)
            parts.append(Health({}, tuple(unmet)))
        health = _joined([*parts, *self._agreements(), *map(self._unfinished, self.proposer.unfinished)])
        return replace(health, findings=graded(health.findings, procedure or default))

    def facts(self) -> Health:
        """The facts on each unfinished run, or else on the latest run, or else on the releases."""
        proposer = self.proposer
        if runs := proposer.unfinished or proposer.runs[-1:]:
            return _joined(map(self._facts_of, runs))
        default = prepared(loader.load(loader.DEFAULT_PLAN), {}, proposer.run_options)
        return _joined(self._everything(default, probe=False) or [Health({"Found": "No Helm release"})])

    def _everything(self, default: AnyProcedure, *, probe: bool) -> list[Health]:
        proposer = self.proposer
        known: dict[ReleaseName, frozenset[Ref]] = {}
        for subject in map(proposer.history.subject, proposer.runs):
            known |= dict.fromkeys(filter(proposer.selection.has, subject.releases), subject.objects)
        parts = [charts.health_of_releases(self.reading, proposer.selection, known, probe=probe)]
        if self._is_selected(default):
            parts.append(default.health(self.reading, probe=probe))
        for run in proposer.runs[-1:] if not any(each.facts for each in parts) else ():  # an operator with no release
            with suppress(Refused):
                parts.append(self._procedure(run).health(self.reading, probe=probe))
        return [each for each in parts if each.facts]

    def _is_selected(self, default: AnyProcedure) -> bool:
        """Whether the selection includes the default plan's operator, for which that plan has more checks."""
        selection, found = self.proposer.selection, bundling.operators(self.reading, default.plan)
        return any(selection.has(owner_of(each) or ("", Ref.of(each).namespace)) for each in found)

    def _procedure(self, run: Run) -> AnyProcedure:
        return prepared(loader.from_stored(run.plan), run.parameters, self.proposer.run_options)

    def _facts_of(self, run: Run) -> Health:
        procedure = self._procedure(run)
        try:
            facts = procedure.health(self.reading, probe=False).facts
        except Refused as absent:
            facts = {"Found": absent.cause}
        if not run.finished:
            with suppress(MigrateError):  # the runs are worth showing even if the journal was edited
                snapshot = snapshot_of(run, procedure.snapshot_type)
                facts = facts | procedure.health_of_run(snapshot, run, self.reading).facts
                if "Leader" not in facts:
                    facts |= leaderless(self.reading, procedure.footprint(snapshot).watched.leases)
        return Health(facts)

    def _agreements(self) -> Iterator[Health]:
        """Whether each release's GitOps owner matches the result of its latest run."""
        history = self.proposer.history
        for run in self.proposer.runs:
            if run.finished and history.of(history.subject(run))[-1] is run:
                procedure, snapshot = reopened(run)
                yield procedure.health_of_run(snapshot, run, self.reading)

    def _unfinished(self, run: Run) -> Health:
        cause = f"Run {run.id} ({run.title}) is unfinished."
        return Health({}, (error("run-unfinished", cause, self.proposer.remedy_for(run)),))


def _joined(parts: Iterable[Health]) -> Health:
    """Merges the parts. Two may have a fact with the same label, such as Release."""
    listed, facts = list(parts), dict[str, list[str]]()
    for label, fact in (pair for part in listed for pair in part.facts.items()):
        facts.setdefault(label, []).append(fact)
    findings = tuple(dict.fromkeys(finding for part in listed for finding in part.findings))
    return Health({label: "\n".join(dict.fromkeys(each)) for label, each in facts.items()}, findings)

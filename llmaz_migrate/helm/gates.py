"""Gates on Helm operations that somebody else runs on a release."""

from dataclasses import dataclass

from llmaz_migrate.helm.records import history
from llmaz_migrate.helm.release import ReleaseRef
from llmaz_migrate.helm.revisions import foreign_revisions
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.live import Live


@dataclass(frozen=True)
class HelmIdle(Gate):
    release: ReleaseRef

    @property
    def reason(self) -> str:
        return f"Helm is not working on the release {self.release.name}"

    def check(self, live: Live, waited: float) -> Verdict:
        for revision in history(live, self.release.name, self.release.namespace, self.release.driver)[-1:]:
            if revision.pending:
                return waiting(f"revision {revision.number} is {revision.status}")
        return DONE


@dataclass(frozen=True)
class HelmUntouched(Gate):
    release: ReleaseRef
    run_id: str

    @property
    def reason(self) -> str:
        return f"the Helm release {self.release.name} is as it was"

    def check(self, live: Live, waited: float) -> Verdict:
        release = self.release
        foreign = foreign_revisions(
            live, release.name, release.namespace, release.revision, self.run_id, release.driver
        )
        if foreign:
            return failed(f"somebody else ran Helm: revision {foreign[-1].number} appeared during the run")
        return DONE

"""Objects that must go, stay as they were, be seen by their controller, or no longer be pointed at."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, unproven, waiting
from llmaz_migrate.model.bodies import content
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, is_terminating
from llmaz_migrate.model.patches import merged, patch_between, paths
from llmaz_migrate.model.workloads import is_observed
from llmaz_migrate.operators.references import callers


@dataclass(frozen=True)
class Gone(Gate):
    ref: Ref
    at_most: float = math.inf  # where nothing depends on it, go on after this long

    @property
    def reason(self) -> str:
        return f"{self.ref} is gone"

    def check(self, live: Live, waited: float) -> Verdict:
        if not live.get(self.ref):
            return DONE
        if waited < self.at_most:
            return waiting("it is being deleted")
        return unproven(f"going on, though {self.ref} is still being deleted")


def lasting(live: Live, ref: Ref) -> Generator[Gone, None, Obj | None]:
    """The object, or None once one that is being deleted has gone."""
    if (found := live.get(ref)) and is_terminating(found):
        yield Gone(ref)
        return None
    return found


@dataclass(frozen=True)
class Unedited(Gate):
    """An edit made after the copy would be lost with the original."""

    bodies: tuple[Obj, ...]

    @property
    def reason(self) -> str:
        return "nothing that was copied has been edited since"

    def check(self, live: Live, waited: float) -> Verdict:
        for body in self.bodies:
            found = live.get(Ref.of(body))
            if found and (edited := paths(patch_between(_comparable(body), _comparable(found)))):
                return failed(f"{Ref.of(body)} has changed ({', '.join(edited)}); a new run would copy it as it is now")
        return DONE


def _comparable(obj: Obj) -> Obj:
    """Without what the run itself, or the cluster, changes."""
    ignored: dict[str, Obj] = {
        kinds.DEPLOYMENT.name: {"spec": {"replicas": None}},
        kinds.SERVICE.name: {"spec": {"selector": None}},
        kinds.SERVICE_ACCOUNT.name: {"secrets": None},
    }
    result: Obj = merged(content(obj), ignored.get(obj["kind"], {}))
    return result


@dataclass(frozen=True)
class Uncalled(Gate):
    namespace: str
    services: tuple[str, ...]

    @property
    def reason(self) -> str:
        return f"nothing calls the Services in {self.namespace}"

    def check(self, live: Live, waited: float) -> Verdict:
        stale = [str(Ref.of(caller)) for caller in callers(live, self.namespace, self.services)]
        return failed(f"{', '.join(stale)} does; did something change it back?") if stale else DONE


@dataclass(frozen=True)
class Observed(Gate):
    """The controllers of Deployments and ReplicaSets share one cache, so what one has seen, both have."""

    target: Ref

    @property
    def reason(self) -> str:
        return f"the controller manager has seen {self.target}"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield Permission("get", self.target.kind.group, live.plural(self.target.kind), self.target.namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        found = live.get(self.target)
        return waiting("") if found and not is_observed(found) else DONE

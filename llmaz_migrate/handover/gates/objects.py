"""Gates on objects: deleted, unmodified, observed by their controller, or unreferenced."""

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
from llmaz_migrate.operators.references import webhook_configs


@dataclass(frozen=True)
class Gone(Gate):
    ref: Ref
    at_most: float = math.inf  # where nothing depends on it, continue after this long

    @property
    def reason(self) -> str:
        return f"{self.ref} is deleted"

    def check(self, live: Live, waited: float) -> Verdict:
        if not live.get(self.ref):
            return DONE
        if waited < self.at_most:
            return waiting("it is being deleted")
        return unproven(f"continuing, though {self.ref} is still being deleted")


def lasting(live: Live, ref: Ref) -> Generator[Gone, None, Obj | None]:
    """Returns the object. If it is terminating, waits for its deletion and returns None."""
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
        return "no copied object has been edited since it was copied"

    def check(self, live: Live, waited: float) -> Verdict:
        for body in self.bodies:
            found = live.get(Ref.of(body))
            if found and (edited := paths(patch_between(_comparable(body), _comparable(found)))):
                return failed(f"{Ref.of(body)} has changed ({', '.join(edited)}); a new run would copy it as it is now")
        return DONE


def _comparable(obj: Obj) -> Obj:
    """Its content, without the fields that the run or the cluster changes."""
    ignored: dict[str, Obj] = {
        kinds.DEPLOYMENT.name: {"spec": {"replicas": None}},
        kinds.SERVICE.name: {"spec": {"selector": None}},
        kinds.SERVICE_ACCOUNT.name: {"secrets": None},
    }
    return merged(content(obj), ignored.get(obj["kind"], {}))


@dataclass(frozen=True)
class Unreferenced(Gate):
    namespace: str
    services: tuple[str, ...]

    @property
    def reason(self) -> str:
        return f"no webhook configuration, CRD or APIService refers to the Services in {self.namespace}"

    def check(self, live: Live, waited: float) -> Verdict:
        stale = [str(Ref.of(config)) for config in webhook_configs(live, self.namespace, self.services)]
        return failed(f"{', '.join(stale)} still refers to one; was it reverted?") if stale else DONE


@dataclass(frozen=True)
class Observed(Gate):
    """The Deployment and ReplicaSet controllers share one cache, so what one has observed, both have."""

    target: Ref

    @property
    def reason(self) -> str:
        return f"the controller manager has observed {self.target}"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield Permission("get", self.target.kind.group, live.plural(self.target.kind), self.target.namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        found = live.get(self.target)
        return waiting("") if found and not is_observed(found) else DONE

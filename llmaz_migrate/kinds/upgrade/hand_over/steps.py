"""The steps pin, route, lead and restore, for all controllers at once, and the installer's run between them."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from llmaz_migrate.handover import hold, routing, stand_in
from llmaz_migrate.handover.hold import Hold
from llmaz_migrate.kinds.upgrade.hand_over import lead, pin, restore, route
from llmaz_migrate.kinds.upgrade.hand_over.own_rollout import OwnRollout
from llmaz_migrate.kinds.upgrade.hand_over.sides import Sides
from llmaz_migrate.kinds.upgrade.steps.installer import Installer
from llmaz_migrate.model.actions import DONE, Actions, Elapsed, Gate, Parallel, Retried, Verdict, waiting
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.release.manifest import Manifest


@dataclass(frozen=True)
class HandOvers:
    held: Sequence[Sides]
    staying: Sequence[Sides]  # their pods stay, and are only verified
    own_rollouts: Sequence[OwnRollout]
    installer: Installer
    wait: float

    def must_install(self, live: Live) -> bool:
        return self.installer.must_run(live) or any(each.must_install_again(live) for each in self.held)

    def pin(self, live: Live) -> Actions:
        yield from self.installer.prepare(live)
        yield from self._pin(live) if self.must_install(live) else ()

    def install(self, live: Live) -> Actions:
        if not self.must_install(live):
            yield from self.installer.install(live, None)
            return
        yield from self._pin(live)  # again: hours may have passed, or an interrupted run may have left new pods
        for each in self.own_rollouts:
            each.observe(live)
        yield from self.installer.install(live, _Holding(self, live))

    def route(self, live: Live) -> Actions:
        following = (each.follow(live) for each in self.own_rollouts)
        yield Parallel((*(route.route(each, live) for each in self.held), *following))

    def lead(self, live: Live) -> Actions:
        """No leader stops until every controller's new pods serve."""
        yield Parallel(tuple(lead.check_again(each, live) for each in self.held))
        yield from self.installer.interference_gates() if self.held else ()
        yield Parallel(tuple(lead.lead(each, live) for each in self.held))

    def restore(self, live: Live) -> Actions:
        def as_declared(obj: Obj) -> Obj:
            return reduce(lambda so_far, each: restore.as_declared(each, live, so_far), self.held, obj)

        yield Parallel(tuple(restore.restore(each, live) for each in self.held))
        crds = [one.name for each in self.held for one in each.conversions.changes if one.templated]
        yield from self.installer.finish_record(live, as_declared, crds) if self.held else ()
        for each in self.held:
            yield from restore.clean_up(each, live)
        yield from self.installer.finish_install(live)

    def verify(self, live: Live) -> Actions:
        verified = (restore.verify(each, live) for each in (*self.held, *self.staying))
        yield Parallel((*verified, *(each.verify() for each in self.own_rollouts)))

    def leave_stand_ins(self, live: Live) -> Actions:
        """Hands a run of an earlier release back to the previous version's own pods."""
        for each in (each for each in self.held if stand_in.exists(live, each.controller.stand_in)):
            back = replace(each, forward=False, conversions=replace(each.conversions, changes=()))
            for phase in (route.route, lead.lead, restore.restore, restore.clean_up):
                yield from phase(back, live)

    def _pin(self, live: Live) -> Actions:
        if self.held:
            yield from self.installer.interference_gates()
            outcome = self.installer.outcome(live)
            yield Parallel(tuple(pin.pin(each, live, outcome) for each in self.held))
        for each in self.own_rollouts:
            yield from each.pin(live)


@dataclass(frozen=True)
class _Holding:
    of: HandOvers
    live: Live

    @cached_property
    def holds(self) -> Sequence[Hold]:
        attempt = secrets.token_hex(4)
        return [pin.hold_for(each, self.live, attempt) for each in self.of.held if each.target.replicas]

    def settle(self) -> Actions:
        if any(each.controller.elects for each in self.of.held) or any(e.has_policy for e in self.of.own_rollouts):
            yield Elapsed(self.of.wait, "every API server has had time to see the admission policies")

    def trust(self, cas: Sequence[Sequence[str]]) -> Actions:
        due = [(one, bundles) for one, bundles in zip(self.holds, cas, strict=False) if bundles and one.serving]
        for one, bundles in due:
            yield from routing.trust(self.live, one.configs, bundles)
        if due:
            yield Elapsed(self.of.wait, "every API server has had time to see the new CA")

    def meanwhile(self, held: Manifest, has_exited: Callable[[], bool]) -> Actions:
        if self.holds or self.of.own_rollouts:
            yield HoldsApplied(self, held, has_exited)
        if not has_exited():
            yield Retried(self._hand_over)

    def _hand_over(self) -> Actions:
        yield from self.of.route(self.live)
        yield from self.of.lead(self.live)
        yield Parallel(tuple(restore.restore(each, self.live) for each in self.of.held))


@dataclass(frozen=True)
class HoldsApplied(Gate):
    """Passes once Helm has written every held object, which it would otherwise overwrite, or has exited."""

    is_timed = True  # Helm has its own timeout
    holding: _Holding
    held: Manifest
    has_exited: Callable[[], bool]

    @property
    def reason(self) -> str:
        return "Helm has applied the controllers' objects"

    def check(self, live: Live, waited: float) -> Verdict:
        begun = (each.has_begun(live) for each in self.holding.of.own_rollouts)
        return DONE if self.has_exited() or (all(self._applied(live)) and all(begun)) else waiting("")

    def _applied(self, live: Live) -> Iterator[bool]:
        for one in self.holding.holds:
            for ref in (ref for ref, each in self.held.refs.items() if hold.note_of(each.obj, one.configs.suffix)):
                yield hold.note_of(live.get(ref), one.configs.suffix).get("attempt") == one.attempt

"""Whether admission reaches the operator. A skipped webhook gives no error either, so success proves nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from llmaz_migrate.handover.gates.diagnosis import diagnosed
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref

PROBE_WEBHOOK = f"operator.probe.{marks.PREFIX}"
SENTINEL_WEBHOOK = f"sentinel.probe.{marks.PREFIX}"
_CERTAIN_AFTER_SECONDS = 20  # a rotator may repair a certificate as its pod starts
_DECIDED = (400, 403, 404, 409, 422)  # a timeout or an overloaded server says nothing of the webhook
_ANSWERED = ("failed to call webhook: ", "received invalid webhook response")
_NOT_ANSWERED = ('Post "', "deadline", "rate limiter")


@dataclass(frozen=True)
class _DryRun(Gate):
    obj: Obj
    denied_with: str

    def needs(self, live: Live) -> Iterator[Permission]:
        ref = Ref.of(self.obj)
        yield Permission("create", ref.kind.group, live.plural(ref.kind), ref.namespace)


@dataclass(frozen=True)
class Trusted(_DryRun):
    """The temporary webhook configuration calls the operator, and then a sentinel webhook that is unreachable.

    A denial by the first webhook, or a failure to call the sentinel, proves that the operator responded.
    """

    any_answer: bool = False  # the probe's path has no handler, so any HTTP response shows that TLS succeeded

    @property
    def reason(self) -> str:
        return f"the API server trusts the webhook in {Ref.of(self.obj).namespace}"

    def check(self, live: Live, waited: float) -> Verdict:
        message = live.try_create(self.obj).message
        if f'"{PROBE_WEBHOOK}" denied' in message:
            return DONE if self.denied_with in message else failed(f"another server responded: {message}")
        if SENTINEL_WEBHOOK in message:
            return failed("the webhook admitted the probe that it should deny") if self.denied_with else DONE
        if PROBE_WEBHOOK not in message:
            expected = not message or (self.denied_with and self.denied_with in message)  # from the real webhook
            return waiting("the API server has not loaded the probe's configuration yet" if expected else message)
        answered = any(sign in message for sign in _ANSWERED) and not any(sign in message for sign in _NOT_ANSWERED)
        if self.any_answer and answered:
            return DONE
        certain = "x509" in message and waited >= _CERTAIN_AFTER_SECONDS
        return (failed if certain else waiting)(diagnosed(message))


@dataclass(frozen=True)
class Admitting(_DryRun):
    """The real webhook configuration passes the plan's probe to the operator."""

    may_skip: bool  # a namespaceSelector or matchConditions may exclude the probe
    own: tuple[str, ...] = ()  # the names of the operator's webhooks

    @property
    def reason(self) -> str:
        return "the operator's webhooks handle real requests"

    def check(self, live: Live, waited: float) -> Verdict:
        answer = live.try_create(self.obj)
        message, decided = answer.message, answer.ok or answer.status in _DECIDED
        if self.denied_with in message or (self.may_skip and decided and "failed calling webhook" not in message):
            return DONE
        # An earlier webhook, such as an image policy, denied the probe. The operator's pods were probed directly.
        if (denier := re.search(r'admission webhook "([^"]+)" denied', message)) and denier[1] not in self.own:
            return DONE
        return waiting(diagnosed(message) or "the probe was admitted without the webhook")

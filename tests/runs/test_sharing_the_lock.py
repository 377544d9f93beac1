"""Holders with no claim in common go side by side, and an earlier version's lock still counts."""

import uuid

import pytest

from llmaz_migrate.engine.lock import NAME, Lock, LockLost, holders
from llmaz_migrate.errors import Refused
from llmaz_migrate.model import kinds
from llmaz_migrate.model.leases import holder_of


@pytest.fixture
def place(control_plane):
    namespace = f"lock-{uuid.uuid4().hex[:8]}"
    control_plane.client.create(kinds.NAMESPACE.new(namespace))
    return control_plane.client, kinds.LEASE.ref(NAME, namespace)


def held(place, *claims, while_waiting=pytest.fail):
    lock = Lock(place[0], place[1].namespace, 4, claims, claims[0])
    lock.acquire(while_waiting)
    return lock


def test_only_a_common_claim_excludes_and_the_spec_names_a_holder_until_the_last_leaves(place):
    client, ref = place
    alpha, beta = held(place, "alpha", "a CRD"), held(place, "beta")
    with pytest.raises(Refused, match="for run alpha"):
        held(place, "gamma", "a CRD", while_waiting=lambda _: None)

    beta.release()
    assert [each.run for each in holders(client.get(ref))] == ["alpha"] and holder_of(client.get(ref))
    alpha.release()
    assert client.get(ref)["spec"] == {}


def test_a_holder_that_lists_no_claims_has_them_all(place):
    client, ref = place
    alpha = held(place, "alpha")

    def renew(_):
        """As an earlier version does, which leaves the annotation as it is."""
        spec = {"holderIdentity": "earlier", "leaseDurationSeconds": 60, "renewTime": next(times)}
        client.patch(ref, {"spec": spec})

    times = (f"2026-01-01T00:00:{second:02}.000000Z" for second in range(60))
    renew(None)
    with pytest.raises(Refused, match="holds the lock: earlier"):
        held(place, "beta", while_waiting=renew)
    with pytest.raises(LockLost, match="to earlier"):
        alpha._renew(client)
    alpha.release()
    assert holder_of(client.get(ref)) == "earlier"

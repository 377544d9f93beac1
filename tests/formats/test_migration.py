"""Journal 1 to journal 2. test_old_runs.py finishes and rolls back the migrated runs."""

import json

import pytest

from llmaz_migrate.api.history import reopened
from llmaz_migrate.engine.journal import decode
from llmaz_migrate.errors import Refused
from llmaz_migrate.formats.journal import FIND_CONTROLLERS, migrated
from tests.formats.journals import SAMPLES, as_secret, sample

NAMES = sorted(path.parent.name for path in SAMPLES.glob("*/journal.json"))


def leaves(value):
    """Booleans are left out: the migration turns some of them into other values."""
    if isinstance(value, dict | list):
        return {leaf for inner in (value.values() if isinstance(value, dict) else value) for leaf in leaves(inner)}
    return set() if isinstance(value, bool | None) else {value}


@pytest.mark.parametrize("name", NAMES)
def test_no_value_of_a_snapshot_is_lost_and_migrating_twice_changes_nothing(name):
    stored = sample(name)
    run = migrated(decode(as_secret(stored)))
    snapshot = reopened(run)[1].model_dump(mode="json")

    old = stored["snapshot"].get("upgrade", stored["snapshot"])
    shown_before_the_run = leaves([old.get("warnings"), old.get("unguarded")])
    controllers = [*old.get("controllers", ()), *filter(None, [old.get("succession")])]
    to_create_stand_ins = leaves([[each.get(key) for key in ("stand_in", "resting", "paths")] for each in controllers])
    assert leaves(stored["snapshot"]) - leaves(snapshot) <= {*shown_before_the_run, *to_create_stand_ins, "earlier"}
    assert {obj["metadata"]["name"] for each in controllers for obj in each["stand_in"]} <= leaves(snapshot)
    assert run.format == 2 and migrated(decode(as_secret(json.loads(run.model_dump_json())))) == run


@pytest.mark.parametrize(("name", "deferred"), [("release-1", (FIND_CONTROLLERS,)), ("release-4", ()), ("move-1", ())])
def test_only_an_upgrade_by_0_1_0_has_controllers_left_to_find(name, deferred):
    assert migrated(decode(as_secret(sample(name)))).deferred == deferred


@pytest.mark.parametrize(
    ("state", "has_turned", "now"),
    [
        ("earlier", False, "previous"),
        ("earlier", True, "rolled back"),
        ("mixed", True, "interrupted"),
        ("later", True, "upgraded"),
    ],
)
def test_a_run_without_helm_keeps_how_far_it_came(state, has_turned, now):
    stored = sample("manifests-1")
    stored["snapshot"]["applied"] |= {"state": state, "has_turned": has_turned}
    assert reopened(migrated(decode(as_secret(stored))))[1].applied.state == now


@pytest.mark.parametrize("snapshot", [{}, {"chart": 1}, {"chart": {"namespace": "a"}, "succession": 1}])
def test_an_edited_snapshot_is_refused_as_such(snapshot):
    with pytest.raises(Refused, match="was edited"):
        reopened(migrated(decode(as_secret(sample("guarded-1") | {"snapshot": snapshot}))))


def test_an_update_of_a_field_that_does_not_exist_is_an_error():
    with pytest.raises(TypeError, match="Run has no field step"):
        decode(as_secret(sample("move-1"))).model_copy(update={"step": "drain"})

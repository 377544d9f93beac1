"""Journal 1 to journal 2, from JSON to JSON. Only the snapshot of an upgrade differs."""

from dataclasses import asdict

from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.run import Run

FIND_CONTROLLERS = "find-controllers"  # see formats.controllers

# Where each field of an upgrade's snapshot is now. The others keep their names.
_PLACES = {
    "path": "versions",
    "asked": "request_digest",
    "settings": "overrides",
    "allow_restarts": "options.allow_restarts",
    "pauses_owners": "options.pause_owner",
    "owners": "owners.refs",
    "automated": "owners.automated",
    "patches": "owners.patches",
    "git": "owners.git",
    "left_out": "adjustments.left_out",
    "filled": "adjustments.placeholders",
    "kept": "adjustments.kept",
    "crds": "crds.digests",
    "crds_before": "crds.specs",
    "crds_packed": "crds.packed",
    "crds_changed": "crds.changed",
    "crds_metadata": "crds.metadata",
    "versions": "crds.versions",
    "groups": "crds.groups",
    "for_hooks": "hooks.prerequisites",
    "hooks": "hooks.runners",
    "replaced_by_hooks": "hooks.replaced",
    "deployments": "rollouts.forward",
    "deployments_before": "rollouts.backward",
    "ready_before": "rollouts.ready_before",
    "unproven": "rollouts.never_deployed",
    "new_pods": "rollouts.new_pods",
    "replaced": "recreated",
    "deletes": "deleted",
    "grown": "claims",
    "rolled": "not_handed_over",
    "failing_before": "failing_webhooks",
    "pins_back": "live_passwords",
}
_CONVERTED = ("controller", "succession", "controllers", "move", "applied")
_ONLY_FOR_CHECKS = ("warnings", "unguarded")  # read only before the run began
_CHECKPOINTS = {"stand-in": "pin", "take-over": "restore"}  # a stand-in is the old side of the hand-over
_STATES = {"earlier": "previous", "mixed": "interrupted", "later": "upgraded"}


def migrated(run: Run) -> Run:
    """A snapshot that cannot be migrated stays as it is, and is refused as edited when it is needed."""
    try:
        return run.model_copy(update={"format": 2, **_from_1(run)}) if run.format == 1 else run
    except (AttributeError, KeyError, TypeError):
        return run


def _from_1(run: Run) -> Obj:
    old = run.snapshot
    checkpoint = _CHECKPOINTS.get(run.checkpoint or "", run.checkpoint)
    if run.plan["kind"] == "unbundle":
        return {"snapshot": old | {"upgrade": _bundle(old["upgrade"])}, "checkpoint": checkpoint}
    if run.plan["kind"] != "release":
        return {}
    # Version 0.1.0 handed over no controller but the bundled operator.
    deferred = () if "controllers" in old else (FIND_CONTROLLERS,)
    snapshot = _bundle(old) if run.plan.get("operator") else _upgrade(old)
    return {"snapshot": snapshot, "deferred": deferred, "checkpoint": checkpoint}


def _bundle(old: Obj) -> Obj:
    move = old["move"] and {key: value for key, value in old["move"].items() if key != "to_stand_in"}
    return {"upgrade": _upgrade(old), "move": move}


def _upgrade(old: Obj) -> Obj:
    new: Obj = {"adjustments": {"release_namespace": old["chart"]["namespace"]}}
    for name, value in old.items():
        if name not in (*_CONVERTED, *_ONLY_FOR_CHECKS) and (value is not None or name == "release"):
            group, _, field = _PLACES.get(name, name).rpartition(".")
            (new.setdefault(group, {}) if group else new)[field] = value
    new["controllers"] = list(map(_controller, old.get("controllers", ())))
    if operator := old["succession"]:
        side = operator["resting"]
        leases = list(filter(None, [side["lease"] or side.get("common_lease")]))
        new["controllers"].insert(0, _controller(operator) | {"described": side, "leases": leases})
        new["wrapping"] = {}
    if controller := old["controller"]:
        command = f"llmaz-migrate values FILE --to v{old['path'][-1]} --write"
        new["wrapping"] = {"required": [controller], "workload_noun": "model", "values_command": command}
    if inventory := old.get("inventory"):
        new["inventory"] = _renamed(inventory, unmarked="unannotated")
    if applied := old.get("applied"):
        new["applied"] = _applied(applied)
    new["adjustments"]["keep_all"] = "wrapping" in new and not applied
    return new


def _controller(old: Obj) -> Obj:
    new = {key: value for key, value in old.items() if key not in ("resting", "paths", "new_paths", "marks_callers")}
    stand_in = [asdict(Ref.of(each)) for each in old["stand_in"]]
    own = {"stand_in": stand_in, "strategy": "surge" if stand_in else "none"}
    return _renamed(new, operator="name") | own | {"paths_unannotated": not old.get("marks_callers")}


def _applied(old: Obj) -> Obj:
    new = _renamed(old, earlier="previous", later="new")
    is_undone = new.pop("has_turned", False) and old["state"] == "earlier"
    return new | {"state": "rolled back" if is_undone else _STATES[old["state"]]}


def _renamed(old: Obj, **names: str) -> Obj:
    return {names.get(key, key): value for key, value in old.items()}

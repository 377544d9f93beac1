"""Holding a Deployment's rollout: its new pods start, and no old pod terminates until the run decides."""

from llmaz_migrate.model.objects import Obj

_NEVER = 10 * 365 * 24 * 3600
SETTINGS = ("strategy", "minReadySeconds", "progressDeadlineSeconds")


def held(surge: int | str = "100%") -> Obj:
    """With these settings new pods never become available, so the rollout deletes no old pod."""
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": 0}}
    return {"strategy": strategy, "minReadySeconds": _NEVER, "progressDeadlineSeconds": _NEVER + 1}


def settings_of(deployment: Obj) -> Obj:
    return {key: value for key, value in deployment["spec"].items() if key in SETTINGS}


def with_settings(deployment: Obj, settings: Obj) -> Obj:
    rest = {key: value for key, value in deployment["spec"].items() if key not in SETTINGS}
    return {**deployment, "spec": rest | settings}

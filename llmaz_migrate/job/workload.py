"""The Job, and the plan file that it reads."""

from collections.abc import Iterator, Sequence

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import storage
from llmaz_migrate.helm.storage import Driver
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.run import ATTEMPT_VARIABLE

_FOLDER, _FILE = "/plan", "plan.yaml"
PLAN_PATH = f"{_FOLDER}/{_FILE}"
FILES = "/files"
_CONTAINER = "llmaz-migrate"
_RETRIES = 4
_GRACE_SECONDS = 60  # a stop waits for a safe point


def objects(
    name: str,
    account: Ref,
    image: str,
    arguments: Sequence[str],
    plan_text: str | None,
    driver: Driver,
    files: bool | None = None,
) -> Iterator[Obj]:
    """`files` is for an upgrade: whether it reads the user's Secret of that name."""
    container: Obj = {
        "name": _CONTAINER,
        "image": image,
        "command": ["llmaz-migrate"],
        "args": [argument.replace("$", "$$") for argument in arguments],  # Kubernetes would expand $(NAME)
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
    job_uid = {"fieldRef": {"fieldPath": "metadata.labels['controller-uid']"}}
    container["env"] = [{"name": ATTEMPT_VARIABLE, "valueFrom": job_uid}]
    if driver != "secret":  # the ServiceAccount may use only the storage that was found here
        container["env"].append({"name": storage.VARIABLE, "value": driver})
    pod: Obj = {
        "serviceAccountName": account.name,
        "automountServiceAccountToken": True,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    }
    if plan_text is not None:
        yield kinds.CONFIG_MAP.new(name, account.namespace, data={_FILE: plan_text})
        container["volumeMounts"] = [{"name": "plan", "mountPath": _FOLDER, "readOnly": True}]
        pod["volumes"] = [{"name": "plan", "configMap": {"name": name}}]
    if files is not None:  # Helm needs a place to write
        container["env"].append({"name": "HOME", "value": "/tmp"})
        container["resources"]["limits"]["memory"] = "1Gi"
        container["volumeMounts"] = [{"name": "tmp", "mountPath": "/tmp"}]
        pod["volumes"] = [{"name": "tmp", "emptyDir": {}}]
    if files:
        container["volumeMounts"].append({"name": "files", "mountPath": FILES, "readOnly": True})
        pod["volumes"].append({"name": "files", "secret": {"secretName": name}})
    bad_input = {"containerName": _CONTAINER, "operator": "In", "values": [BadInput.exit_code]}
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        {"action": "FailJob", "onExitCodes": bad_input},
    ]
    spec = {"backoffLimit": _RETRIES, "podFailurePolicy": {"rules": rules}, "template": {"spec": pod}}
    yield kinds.JOB.new(name, account.namespace, spec=spec)

"""What the sandbox's node runs for the Job's image: its command, with nothing but its account's token."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.support.cluster import QUICK, ROOT

IMAGE = "example.com/llmaz-migrate:test"


def log_of(folder, pod_name):
    """Its first line has the process id and the arguments."""
    return Path(folder, f"{pod_name}.log")


def run(container):
    assert container.spec["command"] == ["llmaz-migrate"]
    arguments = list(map(_expanded, container.spec["args"]))
    for mount in container.spec["volumeMounts"]:
        for name, content in container.mounted(mount["mountPath"]).items():
            (container.folder / name).write_bytes(content)
            arguments = [name if one == f"{mount['mountPath']}/{name}" else one for one in arguments]
    env = {"KUBECONFIG": str(container.kubeconfig), "PYTHONPATH": str(ROOT), "LLMAZ_MIGRATE_SET": QUICK}
    env |= {variable["name"]: variable["value"] for variable in container.spec.get("env", [])}
    with log_of(container.host.folder, container.name).open("a") as log:
        command = [sys.executable, "-m", "tests.job.confined", *arguments]
        process = subprocess.Popen(command, env=env, cwd=container.folder, stdout=log, stderr=log)
        print(json.dumps({"pid": process.pid, "arguments": arguments}), file=log, flush=True)
    while process.poll() is None:
        if container.stopping.wait(0.1):
            process.kill()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _expanded(argument):
    """As a kubelet does it, if every variable were set."""
    return re.sub(r"\$(\$|\(.*?\))", lambda found: "$" if found[1] == "$" else "EXPANDED", argument)

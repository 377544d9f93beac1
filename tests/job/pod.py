"""What the sandbox's node runs for the Job's image: its command, with nothing but its account's token."""

import json
import re
import subprocess
import sys
from pathlib import Path

from llmaz_migrate.sandbox import binaries
from tests.support.cluster import QUICK, ROOT

IMAGE = "example.com/llmaz-migrate:test"


def log_of(folder, pod_name):
    """Its first line has the process id and the arguments."""
    return Path(folder, f"{pod_name}.log")


def run(container):
    assert container.spec["command"] == ["llmaz-migrate"]
    arguments = list(map(_expanded, container.spec["args"]))
    for mount in container.spec.get("volumeMounts", []):
        for name, content in container.mounted(mount["mountPath"]).items():
            (container.folder / name).write_bytes(content)
            arguments = [one.replace(f"{mount['mountPath']}/{name}", name) for one in arguments]
    env = {"KUBECONFIG": str(container.kubeconfig), "PYTHONPATH": str(ROOT), "LLMAZ_MIGRATE_SET": QUICK}
    job = container.pod["metadata"]["labels"]["controller-uid"]
    env |= {variable["name"]: variable.get("value", job) for variable in container.spec["env"]}
    module = "tests.job.confined"
    if "HOME" in env:  # its pod has a folder to write in
        module, own = "llmaz_migrate", str(container.folder)
        env |= {"HOME": own, "TMPDIR": own, "PATH": f"{binaries.helm().parent}:/usr/bin:/bin"}
    with log_of(container.host.folder, container.name).open("a") as log:
        command = [sys.executable, "-m", module, *arguments]
        process = subprocess.Popen(command, env=env, cwd=container.folder, stdout=log, stderr=log)
        print(json.dumps({"pid": process.pid, "arguments": arguments}), file=log, flush=True)
    while process.poll() is None:
        if container.stopping.wait(0.1):
            process.kill()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _expanded(argument):
    """As a kubelet does it, if every variable were set."""
    return re.sub(r"\$(\$|\(.*?\))", lambda found: "$" if found[1] == "$" else "EXPANDED", argument)

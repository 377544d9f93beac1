import os
import re
import signal
import subprocess
import sys

from llmaz_migrate.kube.client import connect
from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.wait import wait_until
from tests.support.cluster import QUICK, ROOT
from tests.support.processes import members_of


def test_the_demo_shows_what_plain_helm_refuses_and_we_do_not_and_its_kept_cluster_stops_as_it_says():
    command = [sys.executable, "-m", "llmaz_migrate", "demo", "--keep"]
    environment = os.environ | {"LLMAZ_MIGRATE_SET": QUICK}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900)
    kept = re.search(r"KUBECONFIG=(\S+)\n.*\n  kill (\d+)", done.stdout)
    assert kept, done.stdout + done.stderr
    kubeconfig, group = kept[1], int(kept[2])
    try:
        assert done.returncode == 0, done.stdout + done.stderr
        assert re.search(r"\nRequests refused +[1-9]\d* of \d+ +0 of [1-9]\d*\n", done.stdout), done.stdout
        assert connect(kubeconfig).get(kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, lws.HOME))
    finally:
        os.kill(group, signal.SIGTERM)

    wait_until(lambda: not members_of(group))
    assert not os.path.exists(kubeconfig)

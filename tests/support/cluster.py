"""A cluster with lws in it, and what tests ask of one. Needs no pytest:

with Sandbox() as sandbox:
    cluster = Cluster.fresh(sandbox)
    with cluster.witness() as seen:
        cluster.migrate("apply", "--yes")
    assert not seen.harm
"""

import json
import os
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from llmaz_migrate.kube.client import connect
from llmaz_migrate.kube.errors import NotFound
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, dig, is_terminating, name_of
from llmaz_migrate.sandbox import binaries, install, load, lws, node
from llmaz_migrate.sandbox.control_plane import LESS_CPU
from llmaz_migrate.sandbox.wait import WaitTimedOut, wait_until
from tests.support import forked
from tests.support.dump import dump
from tests.support.witness import Witness

ROOT = Path(__file__).parents[2]
CHART = ROOT / "tests/charts/llmaz-0.1.2"
QUICK = "api-server-wait=0.3,fence-wait=0.1,lock-duration=2,gate-timeout=90,restart-trial=3,probe-interval=1"
# On a busy machine the model's usual 3 s Lease lapses by itself, which would look like harm.
STEADY = ("--leader-elect-lease-duration=9s", "--leader-elect-renew-deadline=7s", "--leader-elect-retry-period=400ms")
# A proxy that refuses every connection: nothing listens on it. Without it, `list` would dial the plans' registries.
_NO_INTERNET = socket.socket()
_NO_INTERNET.bind(("127.0.0.1", 0))


class Cluster:
    wait_until = staticmethod(wait_until)
    helm_driver = "secret"  # for `helm` alone: `migrate` must find the records by itself

    def __init__(self, kubeconfig, sandbox=None, helm_major=3):
        self.kubeconfig = Path(kubeconfig).absolute()
        self.client = connect(str(self.kubeconfig))
        self.sandbox = sandbox
        self.helm_major = helm_major
        self._homes = tempfile.TemporaryDirectory(prefix="llmaz-homes-")

    @classmethod
    def fresh(cls, sandbox, edit=None):
        """The model as `kubectl apply` installs it, with one workload. `edit` may change the list of objects first."""
        # The CRD stays, since the API server holds back each create for 2 s while a CRD is new.
        sandbox.reset(keep=[kinds.CRD.ref(lws.CRD_NAME)])
        cluster, objects = cls(sandbox.kubeconfig, sandbox), install.manifest()
        if edit:
            edit(objects)
        install.install(cluster.client, objects)
        return cluster._with_workload()

    @classmethod
    def fresh_from_helm(cls, sandbox, helm_major=3, chart=CHART):
        sandbox.reset()
        cluster = cls(sandbox.kubeconfig, sandbox, helm_major)
        cluster.helm("install", "llmaz", chart, "--namespace=llmaz-system", "--create-namespace")
        return cluster._with_workload()

    def _with_workload(self):
        install.await_serving(self.client)
        install.start_workload(self.client)
        return self

    def close(self):
        self._homes.cleanup()

    # Commands

    def environment(self, **extra):
        """With a new, empty home folder each time, and this cluster's Helm first on the path."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "HELM_", "KUBE"))}
        own = {
            "HOME": tempfile.mkdtemp(dir=self._homes.name),
            "KUBECONFIG": str(self.kubeconfig),
            "PATH": f"{binaries.helm(self.helm_major).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            **LESS_CPU,  # for Helm and kubectl
        }
        proxy = f"http://127.0.0.1:{_NO_INTERNET.getsockname()[1]}"
        direct = f"127.0.0.1,localhost,{urlsplit(self.client.endpoint.server).hostname}"
        for name, value in {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": direct}.items():
            own |= {name: value, name.upper(): value}
        return inherited | own | ({"LLMAZ_MIGRATE_SET": QUICK} if self.sandbox else {}) | extra

    def set_environment(self, monkeypatch):
        """For the library in this process. The cache stays, or the new home would have Helm downloaded again."""
        environment = self.environment(XDG_CACHE_HOME=str(binaries.cache_home()))
        for name, value in (environment | {"HELM_CACHE_HOME": environment["HOME"]}).items():
            monkeypatch.setenv(name, value)

    def run(self, *command, expect=0, env=None, input="", timeout=300):
        """`expect` is the exit code, or None for any."""
        words = [str(word) for word in command]
        environment = self.environment(**env or {})
        done = subprocess.run(words, env=environment, input=input, capture_output=True, text=True, timeout=timeout)
        return _exited(done, expect)

    def migrate(self, *args, expect=0, env=None):
        return _exited(forked.completed(args, self.environment(**env or {})), expect)

    def llmaz_helm(self, *args, expect=0, env=None):
        return _exited(forked.completed(args, self.environment(**env or {}), command="llmaz-helm"), expect)

    def helm(self, *args, env=None, **options):
        variables = {"HELM_DRIVER": self.helm_driver} | (env or {})
        return self.run(binaries.helm(self.helm_major), *args, env=variables, **options)

    def kubectl(self, *args, **options):
        return self.run(binaries.binary("kubectl"), *args, **options)

    def as_user(self, name, rules):
        """The flag for a kubeconfig of a user with only these RBAC rules."""
        self.client.create(kinds.CLUSTER_ROLE.new(name, rules=rules))
        self.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--user={name}")
        config = json.loads(self.kubectl("config", "view", "--raw", "--output=json").stdout)
        config["users"][0]["user"]["as"] = name
        (kubeconfig := Path(self._homes.name, name)).write_text(json.dumps(config))
        return f"--kubeconfig={kubeconfig}"

    # Questions

    def witness(self, **options):
        return Witness(self.client, self.sandbox.folder if self.sandbox else None, **options)

    def dump(self):
        return dump(self.client)

    def workload_uids(self):
        return load.workload_uids(self.client)

    def failure_of_request(self):
        return load.failure_of_request(self.client)

    def lease(self, namespace=lws.HOME):
        return self.client.get(kinds.LEASE.ref(lws.LEASE_NAME, namespace))

    def lws_pods(self, namespace=lws.HOME):
        return [pod for pod in self.client.list(kinds.POD, namespace) if lws.DEPLOYMENT_NAME in name_of(pod)]

    def leader(self, namespace=lws.HOME):
        """The running pod that the Lease names, if any."""
        holder = dig(self.lease(namespace), "spec", "holderIdentity", default="").partition("_")[0]
        running = (pod for pod in self.lws_pods(namespace) if dig(pod, "status", "phase") == "Running")
        return next((pod for pod in running if name_of(pod) == holder), None)

    def leading_namespaces(self):
        """Where a running pod holds the Lease."""
        leases = self.client.list(kinds.LEASE, fields=f"metadata.name={lws.LEASE_NAME}")
        return sorted(filter(self.leader, (lease["metadata"]["namespace"] for lease in leases)))

    def reconciles(self, seconds=20):
        """Whether some controller puts back the Service of a workload."""
        owner = next(each for each in self.client.list(lws.LEADER_WORKER_SET) if not is_terminating(each))
        service = kinds.SERVICE.ref(name_of(owner), Ref.of(owner).namespace)
        with suppress(NotFound):
            self.client.delete(service)
        with suppress(WaitTimedOut):
            return bool(wait_until(lambda: self.client.get(service), seconds=seconds))
        return False

    # Changes

    def scale(self, replicas, namespace=lws.HOME):
        self.client.patch(kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, namespace), {"spec": {"replicas": replicas}})

    def break_traffic(self, namespace, how):
        """`how` is "hang", "close", or None to mend it. Only in the sandbox."""
        self.client.patch(kinds.NAMESPACE.ref(namespace), {"metadata": {"annotations": {node.TRAFFIC: how}}})


def _exited(done, expect):
    assert expect in (None, done.returncode), f"{done.args} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def with_flags(*flags):
    """An `edit` for `Cluster.fresh` that adds flags to lws, such as --model-linger=3s."""

    def edit(objects):
        lws_deployment(objects)["spec"]["template"]["spec"]["containers"][0]["args"] += flags

    return edit


def lws_deployment(objects):
    return next(obj for obj in objects if Ref.of(obj) == kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, lws.HOME))

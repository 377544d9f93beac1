"""etcd and kube-apiserver on loopback. The API server's outgoing connections all go to a unix socket of ours."""

import base64
import errno
import json
import random
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client, connect
from llmaz_migrate.kube.errors import ApiError, Unreachable
from llmaz_migrate.sandbox import pki
from llmaz_migrate.sandbox.binaries import binary
from llmaz_migrate.sandbox.processes import ProcessGroup
from llmaz_migrate.sandbox.wait import wait_until

EGRESS_SOCKET = "egress.sock"
_API_SERVER = "kube-apiserver"
_CONTROLLERS = (
    "clusterrole-aggregation,deployment,disruption,endpoint,endpointslice,garbagecollector,job,namespace,"
    "replicaset,resourcequota,root-ca-cert-publisher,serviceaccount,statefulset"
)
_UNTHROTTLED = ("--kube-api-qps=1000", "--kube-api-burst=1000")
_LESS_COLLECTING = {"GOGC": "400"}  # memory for CPU, which start-up is short of
# An idle Go thread spins before it sleeps. The API server keeps all its threads, so that no request waits for one.
LESS_CPU = _LESS_COLLECTING | {"GOMAXPROCS": "1"}


class ControlPlane:
    """Only the API server and etcd, until `start_controllers`. With no node, every webhook call fails."""

    client: Client

    def __enter__(self) -> Self:
        self._etcd, self._api_server = binary("etcd"), binary(_API_SERVER)
        self.processes = ProcessGroup()
        self.folder = self.processes.folder
        self.kubeconfig = self.folder / "kubeconfig"
        self._kept = self._was_down = False
        try:
            self._start()
        except BaseException:
            self.processes.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if not self._kept:
            self.processes.close()

    def keep(self) -> int:
        """Leave it running. SIGTERM to the returned process ends it all."""
        self.processes.keep()
        self._kept = True
        return self.processes.id

    def start_controllers(self) -> None:
        common = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0", *_UNTHROTTLED)
        manager = (f"--controllers={_CONTROLLERS}", "--root-ca-file=ca.crt")
        self.processes.start(
            "kube-controller-manager", binary("kube-controller-manager"), *common, *manager, **LESS_CPU
        )
        self.processes.start("kube-scheduler", binary("kube-scheduler"), *common, **LESS_CPU)

    def stop_api_server(self) -> None:
        self.processes.stop(_API_SERVER)
        self._was_down = True

    def recover(self) -> None:
        """After an outage the controllers back off for up to a minute, so they are restarted."""
        if not self.processes.runs(_API_SERVER):
            self.start_api_server()
        if self._was_down:
            self.processes.stop("kube-controller-manager")
            self.processes.stop("kube-scheduler")
            self.start_controllers()
            self._was_down = False

    def start_api_server(self) -> None:
        self.processes.start(
            _API_SERVER,
            self._api_server,
            f"--etcd-servers=unix://{self.folder}/etcd:1",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # it refuses a loopback address
            f"--secure-port={self._port}",
            "--service-cluster-ip-range=127.96.0.0/16",
            "--egress-selector-config-file=egress.json",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--tls-cert-file=api.crt",
            "--tls-private-key-file=api.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=api.key",
            "--service-account-signing-key-file=api.key",
            "--disable-admission-plugins=TaintNodesByCondition",  # no controller here lifts the taint
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            **_LESS_COLLECTING,
        )
        self.wait_for(self._is_ready, "the API server")

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Wait, but give up at once if one of our processes ends."""

        def holds() -> object:
            for name in self.processes.crashed():
                last_lines = self.processes.log(name).read_text(errors="replace").splitlines()[-5:]
                raise MigrateError(
                    "\n".join([f"The sandbox's {name} ended:", *last_lines]),
                    "Run it again. If KUBEBUILDER_ASSETS is set, check that it holds Kubernetes 1.34 for this machine.",
                )
            return condition()

        wait_until(holds, what, seconds=180)

    def _start(self) -> None:
        self._port = _free_port()
        self.server = f"https://127.0.0.1:{self._port}"
        # Sockets in the private folder, not ports: etcd asks for no password. It wants them named like host:port.
        self.processes.start(
            "etcd",
            self._etcd,
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--listen-client-urls=unix://etcd:1",
            "--advertise-client-urls=unix://etcd:1",
            "--listen-peer-urls=unix://etcd:2",
            "--initial-advertise-peer-urls=unix://etcd:2",
            "--initial-cluster=default=unix://etcd:2",
            **LESS_CPU,
        )
        self._write_configuration()
        self.wait_for((self.folder / "etcd:1").exists, "etcd")
        self.start_api_server()
        self.client = connect(str(self.kubeconfig))

    def _write_configuration(self) -> None:
        ca = pki.authority("sandbox")
        serving = pki.issue(ca, "127.0.0.1")
        token = secrets.token_hex(16)
        tunnel = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self.folder / EGRESS_SOCKET)}}}
        egress = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            # Webhooks given by Service use the first, webhooks given by URL the second.
            "egressSelections": [{"name": name, "connection": tunnel} for name in ("cluster", "controlplane")],
        }
        for name, content in {
            "ca.crt": ca.certificate,
            "api.crt": serving.certificate,
            "api.key": serving.key,
            "tokens.csv": f"{token},admin,admin,system:masters\n".encode(),
            "egress.json": json.dumps(egress).encode(),
        }.items():
            (self.folder / name).write_bytes(content)
        self.kubeconfig.write_text(_kubeconfig_text(self.server, ca.certificate, token))

    def _is_ready(self) -> bool:
        # Not our own client: after a refused connection, a client retries 401 and 403 for a while.
        with suppress(ApiError, Unreachable):
            return bool(connect(str(self.kubeconfig)).request("GET", "/readyz", timeout=5, retry=False))
        return False


def kubeconfig_with_token(original: Path, token: str, path: Path) -> Path:
    """Writes a kubeconfig for the same API server with another identity."""
    config = json.loads(original.read_text())
    config["users"][0]["user"] = {"token": token}
    path.write_text(json.dumps(config))
    return path


def _kubeconfig_text(server: str, ca: bytes, token: str) -> str:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(ca).decode()}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        }
    )


def _free_port() -> int:
    """Below the ephemeral range, so that no outgoing connection takes it while the API server is down."""
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                raise
        return port

"""Stands between the tool and every cluster of a kubeconfig, and lets a test meddle with each request."""

import base64
import json
import re
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.kube.relays import Front

LOCK = "/apis/coordination.k8s.io/v1/namespaces/llmaz-migrate/leases"
TAKE_LOCK, RELEASE_LOCK = "take the lock", "release the lock"
_CHANGES_NOTHING = re.compile(r"/events(/|$)|/proxy/|subject\w*reviews$")
_OWN_TO_A_RUN = {
    r"\brun-[0-9a-f]{8}\b": "run-ID",
    r"-guard-[0-9a-f]{8}\b": "-guard-ID",
    r"llmaz-migrate-[0-9a-f]{8}\b": "llmaz-migrate-ID",
    r"/replicasets/.*": "/replicasets/NAME",
    r"\.v\d+$": ".vN",
    r"/pods/.*": "/pods/NAME",
    r"trial\w+\.scratch": "trial.scratch",
}


@contextmanager
def relayed(kubeconfig, treat):
    """A kubeconfig whose requests go to `treat(exchange)`. tests/kube/relays.py has things to do with one."""
    config = yaml.safe_load(kubeconfig.read_text())
    with tempfile.TemporaryDirectory(prefix="llmaz-relay-") as name, ExitStack() as stack:
        for number, entry in enumerate(config["clusters"]):
            (folder := Path(name, str(number))).mkdir()
            (authority := folder / "upstream.crt").write_bytes(
                base64.b64decode(entry["cluster"]["certificate-authority-data"])
            )
            front = stack.enter_context(Front(folder, entry["cluster"]["server"], authority))
            front.treat, front.cluster = treat, entry["name"]
            entry["cluster"] = {"server": front.url, "certificate-authority": str(front.ca.crt)}
        (path := Path(name, "kubeconfig")).write_text(json.dumps(config))
        yield path


def write_of(exchange):
    """Such as "PATCH lws-system/deployments/lws-controller-manager", the same in every run. Empty if it is no write."""
    url = urlsplit(exchange.path)
    if exchange.command == "GET" or "dryRun" in parse_qs(url.query) or _CHANGES_NOTHING.search(url.path):
        return ""
    if url.path.startswith(LOCK):
        return TAKE_LOCK if json.loads(exchange.body)["spec"] else RELEASE_LOCK
    target = re.sub(r"^/(api|apis/[^/]+)/[^/]+/(namespaces/(?=[^/]+/))?", "", url.path)
    if exchange.command == "POST" and exchange.body.startswith(b"{"):
        target += f"/{json.loads(exchange.body).get('metadata', {}).get('name', '')}"
    for pattern, placeholder in _OWN_TO_A_RUN.items():
        target = re.sub(pattern, placeholder, target)
    return f"{exchange.command} {target}"

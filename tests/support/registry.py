"""A real OCI registry on loopback: Debian's docker-registry."""

import json
import os
import re
import shutil
from contextlib import closing, contextmanager

import pytest

from llmaz_migrate.sandbox.processes import ProcessGroup
from llmaz_migrate.sandbox.wait import wait_until

PROGRAM = "docker-registry"


@contextmanager
def running_registry(certified=None):
    """Its host and port. It asks for no password, and without a certificate it speaks plain HTTP."""
    if not shutil.which(PROGRAM):
        missing = f"There is no {PROGRAM} on the PATH. As root: apt-get install {PROGRAM}"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    tls = {"tls": {"certificate": str(certified.crt), "key": str(certified.key)}} if certified else {}
    with closing(ProcessGroup()) as group:
        config, log = group.folder / "registry.yaml", group.log(PROGRAM)
        storage = {"filesystem": {"rootdirectory": str(group.folder / "blobs")}}
        config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0", **tls}}))
        group.start(PROGRAM, PROGRAM, "serve", config)

        def address():
            assert not group.crashed(), log.read_text()
            return re.search(r'listening on (127\.0\.0\.1:\d+)[",]', log.read_text())

        yield wait_until(address, "the registry to listen")[1]

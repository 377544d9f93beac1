"""A real OCI registry on loopback: Debian's docker-registry."""

import json
import re
from contextlib import closing, contextmanager

from llmaz_migrate.sandbox.processes import ProcessGroup
from llmaz_migrate.sandbox.waiting import wait_until

PROGRAM = "docker-registry"


@contextmanager
def running_registry():
    """Its host and port. It speaks plain HTTP and asks for no password."""
    with closing(ProcessGroup()) as group:
        config, log = group.folder / "registry.yaml", group.log(PROGRAM)
        storage = {"filesystem": {"rootdirectory": str(group.folder / "blobs")}}
        config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}}))
        group.start(PROGRAM, PROGRAM, "serve", config)

        def address():
            assert not group.crashed(), log.read_text()
            return re.search(r'listening on (127\.0\.0\.1:\d+)"', log.read_text())

        yield wait_until(address, "the registry to listen")[1]

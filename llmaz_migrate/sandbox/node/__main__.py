"""The node's process: `python -m llmaz_migrate.sandbox.node FOLDER [IMAGE=MODULE:FUNCTION ...]`."""

import sys
from pathlib import Path

from llmaz_migrate.sandbox.node import node_object
from llmaz_migrate.sandbox.node.container import Host
from llmaz_migrate.sandbox.node.kubelet import Kubelet
from llmaz_migrate.sandbox.node.network import Network
from llmaz_migrate.sandbox.node.programs import BUILT_IN

folder, *extra = sys.argv[1:]
host = Host(Path(folder))
kubelet = Kubelet(host, dict(entry.split("=", 1) for entry in extra) | BUILT_IN)
network = Network(host, kubelet)
host.client.create(node_object())
network.serve_forever()

import json
import socket

import yaml


def test_a_fleet_is_checked_at_once_and_a_dead_cluster_costs_only_its_own_row(cluster, control_plane, tmp_path):
    def entry(name, source, server=None):
        config = yaml.safe_load(source.read_text())
        reach = config["clusters"][0]["cluster"] | ({"server": server} if server else {})
        return {
            "clusters": {"name": name, "cluster": reach},
            "users": {"name": name, "user": config["users"][0]["user"]},
            "contexts": {"name": name, "context": {"cluster": name, "user": name}},
        }

    with socket.create_server(("127.0.0.1", 0)) as silent:
        entries = [
            entry("dead", cluster.kubeconfig, f"https://127.0.0.1:{silent.getsockname()[1]}"),
            entry("[old]", cluster.kubeconfig),
            entry("empty", control_plane.kubeconfig),
        ]
        fleet = tmp_path / "kubeconfig"
        fleet.write_text(yaml.safe_dump({part: [each[part] for each in entries] for part in entries[0]}))
        check = ("plan", "move-lws", "--check", "--kubeconfig", fleet)
        listed = json.loads(cluster.migrate(*check, "--all-contexts", "--timeout=10", "-o", "json", expect=1).stdout)
    table = cluster.migrate(*check, "--context=[old]", "--context=empty", expect=3).stdout
    cluster.migrate(*check, "--context=[old]", "--context=empty", "--to-namespace=No", expect=2)
    cluster.migrate("apply", "--yes", "--kubeconfig", fleet, "--context=[old]", "--context=empty", expect=2)

    states = {need["context"]: need["state"] for need in listed["clusters"]}
    assert states == {"dead": "failed", "[old]": "needed", "empty": "refused"}
    assert "[old]    needed   Move lws from lws-system to llmaz-system" in table

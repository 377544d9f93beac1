"""Helm takes one post-renderer, so the user's and ours run from one script, the user's first."""

import os
import platform
import shlex
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from string import Template

import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.program import Helm, Workdir
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.text.plain import dump_json, load_plain

_PLUGIN = "llmaz-migrate-post-renderer"
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def installed(helm: Helm, work: Workdir, chart: Chart, ours: Frozen | None) -> tuple[list[str], dict[str, str]]:
    """The flags and the environment with which Helm runs both."""
    if not (stages := [*filter(None, [_user_command(helm, chart), _our_command(work, ours) if ours else ""])]):
        return [], {}
    between = shlex.quote(str(work.folder / "post-rendered.yaml"))
    # No pipe, which would hide a failure of the first.
    command = f"{stages[0]} >{between} && {stages[1]} <{between}" if stages[1:] else stages[0]
    script = work.file("post-render.sh", command)
    if helm.major() == 3:
        return ["--post-renderer=/bin/sh", f"--post-renderer-args={script}"], {}
    plugin = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": _PLUGIN,
        "version": "1.0.0",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "/bin/sh", "args": [str(script)]}]},
    }
    plugins = work.file(f"plugins/{_PLUGIN}/plugin.yaml", dump_json(plugin)).parents[1]
    return [f"--post-renderer={_PLUGIN}"], {"HELM_PLUGINS": str(plugins)}


def require_present(helm: Helm, chart: Chart) -> None:
    _user_command(helm, chart)


def _our_command(work: Workdir, adjustments: Frozen) -> str:
    """The module that defines the adjustments' class is the program that applies them."""
    program = type(adjustments).__module__
    how = work.file("adjustments.json", adjustments.model_dump_json())
    search_path = ":".join(filter(None, sys.path))
    return shlex.join(["env", f"PYTHONPATH={search_path}", sys.executable, "-P", "-m", program, str(how)])


def _user_command(helm: Helm, chart: Chart) -> str:
    """The user's post-renderer. It runs where the upgrade began, since a kustomize wrapper reads that folder."""
    if not (command := flags.post_renderer(chart.flags)):
        return ""
    name, *arguments = command
    if not (words := (helm.major() > 3 and _plugin(helm, name)) or [*filter(None, [shutil.which(name)])]):
        raise BadInput(
            f"--post-renderer: {name} is neither a program that can be run, nor a post-renderer plugin of Helm 4.",
            "Check its path, and that it is executable.",
        )
    folder = chart.directory if os.path.isdir(chart.directory) else "."
    return f"(cd {shlex.quote(folder)} && {shlex.join([*words, *arguments])})"


def _plugin(helm: Helm, name: str) -> list[str]:
    """The command that Helm 4 would run for the post-renderer plugin `name`. Empty if there is none."""
    search_path = helm.ask("env", "HELM_PLUGINS").strip()
    folders = map(Path, filter(None, search_path.split(":")))
    for file in (file for folder in folders for file in folder.glob("*/plugin.yaml")):
        try:
            plugin = load_plain(file.read_text(encoding="utf-8"))
        except (OSError, ValueError, yaml.YAMLError):
            continue  # Helm itself complains of a broken plugin
        if (dig(plugin, "name"), dig(plugin, "type")) != (name, "postrenderer/v1"):
            continue
        if not (chosen := _for_this_machine(dig(plugin, "runtimeConfig", "platformCommand", default=[]))):
            raise BadInput(
                f"--post-renderer: the plugin {name} has no command for this machine, and only Helm can run it.",
                "Name a program in its place, which reads the manifests and prints them.",
            )
        own = {"HELM_PLUGINS": search_path, "HELM_PLUGIN_NAME": name, "HELM_PLUGIN_DIR": str(file.parent.absolute())}
        known = defaultdict(str, os.environ | own)
        words = [*str(chosen.get("command")).split(" "), *map(str, chosen.get("args") or [])]
        return ["env", *map("=".join, own.items()), *(Template(word).safe_substitute(known) for word in words)]
    return []


def _for_this_machine(commands: list[Obj]) -> Obj | None:
    system, machine = platform.system().lower(), _GO_ARCHITECTURES.get(platform.machine(), platform.machine())
    places = [(str(each.get("os", "")).lower(), str(each.get("arch", "")).lower()) for each in commands]
    return next((commands[places.index(p)] for p in ((system, machine), (system, ""), ("", "")) if p in places), None)

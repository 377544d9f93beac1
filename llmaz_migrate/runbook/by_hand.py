"""The page for one cluster."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from math import ceil
from pathlib import Path

from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.errors import Refused
from llmaz_migrate.kinds.move.user_edits import BOOKKEEPING_KEYS, CONTROLLER_MANAGERS
from llmaz_migrate.kinds.procedure import Outline
from llmaz_migrate.kube.config import IN_CLUSTER
from llmaz_migrate.model import marks
from llmaz_migrate.model.leases import FENCE_HOLDER, FENCE_SECONDS
from llmaz_migrate.report.markdown import bullets, code, document, literal, prose
from llmaz_migrate.runbook import blocks
from llmaz_migrate.runbook.blocks import Block
from llmaz_migrate.runbook.script import NEWLINE_DEFINITION, shell_word
from llmaz_migrate.runbook.unfit import NotByHand

_KINDS = ("move", "config", "protect")
_HOW = """\
Paste the blocks in order into any POSIX shell. They need kubectl, helm, openssl, jq 1.6 or later, gzip and base64.
Each runs in a shell of its own, and prints `NAME: done` or stops at its first failure. It refuses to run on another
cluster or out of turn. After a failure, remove the cause and paste that block again, or follow
[the rollback](#rollback).

This page takes no lock and keeps no journal, so `llmaz-migrate rollback` cannot undo it. Let nobody else change these
objects meanwhile. The folder `~/{folder}` will hold what the rollback needs, private keys among it."""
_ROLLBACK = "Start at its first block, wherever you stopped after `save`. To run the steps again, print a new page."

TOOLS = Path(__file__).parent / "tools"
_JQ_CONSTANTS = {
    "run_mark": marks.CREATED_BY_RUN,
    "former_holder_mark": marks.FORMER_HOLDER,
    "keep_mark": next(iter(marks.KEEP)),
    "controller_managers": CONTROLLER_MANAGERS,
    "bookkeeping_keys": BOOKKEEPING_KEYS,
    "fence_holder": FENCE_HOLDER,
    "fence_seconds": FENCE_SECONDS,
}
_FIRST_BLOCK = "tools"


def page(proposal: Proposal) -> str:
    outline, work = proposal.outline, proposal.work
    if not work:
        return document(["# Nothing to do", prose(outline.title)])
    if proposal.resumes:
        raise Refused(
            f"Run {proposal.resumes} is unfinished, and a runbook cannot start in the middle of one.",
            f"Finish it with `llmaz-migrate apply {proposal.resumes}`, or undo it with `rollback {proposal.resumes}`.",
        )
    proposal.raise_if_refused()
    if work.procedure.plan.kind not in _KINDS:
        raise NotByHand(f"a plan of the kind {work.procedure.plan.kind} decides its steps as it goes")
    forward, backward = blocks.both_ways(work, tuple(outline.found))
    folder, cluster = f"llmaz-runbook-{work.run.id}", proposal.cluster
    used = "\n".join(["begin finish", *(line for block in (*forward, *backward) for line in block.commands)])
    facts = {"Cluster": f"{cluster.context}, at {cluster.server}", "Printed": work.run.started_at, **outline.facts}
    warnings = [f"{finding.cause} {finding.remedy}" for finding in proposal.findings]
    return document(
        [
            f"# {prose(outline.title)}, by hand",
            "\n".join(f"- {literal(label)}: {literal(value)}" for label, value in facts.items()),
            "## Before you start",
            bullets([*outline.notices, *warnings, *(f"Left as it is: {one}" for one in outline.left)]),
            _HOW.format(folder=folder),
            "## The steps",
            f"### {_FIRST_BLOCK}",
            "Writes the functions that the other blocks call. It does not touch the cluster.",
            _shell(tools_block(folder, _settings(proposal, work), used)),
            *_sections(forward, _FIRST_BLOCK, folder),
            "## Afterwards",
            *_afterwards(outline),
            f"When you no longer need to roll back, delete `~/{folder}`.",
            "## Rollback",
            _ROLLBACK,
            *_sections(backward, "|".join(block.name for block in forward), folder),
        ]
    )


def _afterwards(outline: Outline) -> Iterator[str]:
    """The plan's advice is written for `apply`. Its commands are not `sh` blocks, since they are not steps."""
    for advice in outline.afterwards:
        yield prose(advice.text).replace("run `llmaz-migrate rollback`", "follow [the rollback](#rollback)")
        if advice.command:
            yield code(advice.command, "text")


def _settings(proposal: Proposal, work: Work) -> dict[str, object]:
    kubeconfig = work.procedure.run_options.kubeconfig
    path = os.path.abspath(os.path.expanduser(kubeconfig)) if kubeconfig else ""
    context = "" if proposal.cluster.context == IN_CLUSTER else proposal.cluster.context
    patience = ceil(float(work.procedure.parameters["gate-timeout"]))
    settings = {"kubeconfig": path, "context": context, "cluster_uid": proposal.cluster.uid, "patience": patience}
    release = getattr(work.snapshot, "release", None)
    return settings | ({"helm_driver": release.driver} if release else {})


def _sections(sequence: list[Block], after: str, folder: str) -> Iterator[str]:
    for block in sequence:
        yield f"### {block.name}"
        yield bullets([*block.notes, *(f"Check: {check}." for check in block.checks)])
        opening = [f'. "$HOME/{folder}/tools.sh"', f"begin {block.name} '{after}'"]
        yield _shell("\n".join([*opening, *block.commands, "finish"]))
        after = block.name


def _shell(text: str) -> str:
    """A shell of its own, so that a failure never ends the user's, and zsh reads it as sh does."""
    return code(f"sh -e << 'BLOCK'\n{text}\nBLOCK")


def tools_block(folder: str, settings: Mapping[str, object], used_by: str) -> str:
    """The first block, which writes only the functions that `used_by` reaches, so a small plan has a small page."""
    variables = [NEWLINE_DEFINITION, *(f"{name}={shell_word(str(value))}" for name, value in settings.items())]
    start = "\n".join(["set -eu", "umask 077", f'work="$HOME/{folder}"', *variables, f"manager={marks.FIELD_MANAGER}"])
    texts = (text for path in sorted(TOOLS.glob("*.sh")) for text in path.read_text().strip().split("\n\n"))
    functions = _reached({re.findall(r"(?m)^(\w+)\(\)", text)[0]: text for text in texts}, used_by)
    constants = [f"def {name}: {json.dumps(value)};" for name, value in _JQ_CONSTANTS.items()]
    definitions = [*constants, *re.split(r"\n(?=def )", (TOOLS / "tools.jq").read_text().strip())]
    filters = _reached({re.findall(r"def (\w+)", text)[0]: text for text in definitions}, "".join(functions) + used_by)
    return "\n".join(
        [
            "set -eu",
            "umask 077",
            "for tool in kubectl helm openssl jq gzip base64; do",
            '  command -v "$tool" > /dev/null || { echo "FAILED: $tool is not installed." >&2; exit 1; }',
            "done",
            f'mkdir -p "$HOME/{folder}"',
            f'cd "$HOME/{folder}"',
            "cat > tools.sh << 'SHELL'",
            "\n\n".join([start, *functions]),
            "SHELL",
            "cat > tools.jq << 'JQ'",
            *filters,
            "JQ",
            f"[ -e last ] || echo {_FIRST_BLOCK} > last",
            f'echo "{_FIRST_BLOCK}: done"',
        ]
    )


def _reached(definitions: Mapping[str, str], text: str) -> list[str]:
    names: set[str] = set()
    while new := definitions.keys() & set(re.findall(r"\w+", re.sub(r"(?m)^ *#.*", "", text))) - names:
        names |= new
        text = "\n".join(definitions[name] for name in new)
    return [definition for name, definition in definitions.items() if name in names]

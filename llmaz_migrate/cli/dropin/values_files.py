"""Helm's -f takes standard input, pipes and URLs. The engine takes files that it can read again."""

import base64
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.program import Helm, HelmFailed, Workdir
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.text import reader


def as_files(helm: Helm, work: Workdir, sources: Iterable[str]) -> list[Path]:
    """A file for each source. Copies are in `work`, which is private and is deleted even after a kill."""
    files = []
    for number, source in enumerate(sources, start=1):
        if source.strip() == "-":
            files.append(work.file(f"values-{number}-from-stdin", sys.stdin.buffer.read()))
        elif re.match(r"[A-Za-z][\w+.-]*://", source):
            files.append(work.file(f"values-{number}-from-url", _downloaded(helm, work, source)))
        elif os.path.isfile(source) and not source.startswith(("/dev/", "/proc/")):
            files.append(Path(source))
        else:  # such as a shell's <(...), which can be read once, and only by this process
            files.append(work.file(f"values-{number}-from-pipe", reader.read_text(source)))
    return files


def _downloaded(helm: Helm, work: Workdir, url: str) -> bytes:
    """Helm downloads it, so that its proxy settings and downloader plugins, such as secrets://, apply."""
    chart = work.file("download/Chart.yaml", "{apiVersion: v2, name: download, version: 1.0.0}").parent
    work.file("download/templates/content.yaml", 'content: "{{ .Values.content | b64enc }}"')
    escaped = re.sub(r"[\\,]", r"\\\g<0>", url)
    try:
        rendered = helm.run(work, "template", str(chart), f"--set-file=content={escaped}")
    except HelmFailed as failure:
        why = str(failure).removeprefix("failed parsing --set-file data: ")
        raise BadInput(f"-f {without_credentials(url)} cannot be read: {why}", "Check the URL.") from None
    return base64.b64decode(rendered.rpartition("content: ")[2].strip('"\n'))

"""Helm's -f and --set-file take standard input, pipes and URLs. The engine takes files that it can read again."""

import base64
import csv
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from llmaz_migrate.cli.arguments import Argument
from llmaz_migrate.cli.dropin.command_line import CommandLine
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.program import Helm, HelmFailed, Workdir
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.text import reader

_DESCRIPTOR = r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+"  # as a shell writes <(...)


def with_files(line: CommandLine, helm: Helm, work: Workdir) -> CommandLine:
    """The command line with a file for each source. Copies are in `work`, which is deleted even after a kill."""
    numbers = count(1)

    def file_for(source: str) -> str:
        if source.strip() == "-":
            return str(work.file(f"{next(numbers)}-from-stdin", sys.stdin.buffer.read()))
        if re.match(r"[A-Za-z][\w+.-]*://", source):
            return str(work.file(f"{next(numbers)}-from-url", _downloaded(helm, work, source)))
        if re.fullmatch(_DESCRIPTOR, source) or Path(source).is_fifo():  # only this process can read it, and once
            return str(work.file(f"{next(numbers)}-from-pipe", reader.read_text(source)))
        return source

    def rewritten(flag: Argument) -> Iterator[Argument]:
        if flag.name == "--values":
            for source in next(csv.reader([flag.value or ""])):
                yield replace(flag, value='"{}"'.format(file_for(source).replace('"', '""')))
        elif flag.name == "--set-file":
            piped = rf"(?<==)(?:-|{_DESCRIPTOR})(?=,|$)"
            yield replace(flag, value=re.sub(piped, lambda source: file_for(source[0]), flag.value or ""))
        else:
            yield flag

    return replace(line, flags=[each for flag in line.flags for each in rewritten(flag)])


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

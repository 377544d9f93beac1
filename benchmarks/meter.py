"""`python -m benchmarks.meter FILE ARGUMENTS`: the command, with what it waited for and sent written to FILE."""

import json
import os
import re
import sys
import threading
import time
from pathlib import Path

from llmaz_migrate.cli import main
from llmaz_migrate.engine import executor
from llmaz_migrate.kube.session import Session
from llmaz_migrate.observe.observer import Observer

readings = {"waiting": 0.0, "writes": 0, "lists": []}
depth = 0


def waited_in(function):
    """Counts the main thread's time in `function` once, however deep the calls nest."""

    def timed(*args, **kwargs):
        global depth
        if threading.current_thread() is not threading.main_thread():
            return function(*args, **kwargs)
        depth, began = depth + 1, time.perf_counter()
        try:
            return function(*args, **kwargs)
        finally:
            depth -= 1
            readings["waiting"] += 0 if depth else time.perf_counter() - began

    return timed


def noting_lists(request):
    def noted(self, method, path, *args, **kwargs):
        if method == "GET" and path.endswith("/leaderworkersets"):
            paged, slim = "limit" in (kwargs.get("query") or {}), "PartialObjectMetadata" in kwargs.get("accept", "")
            readings["lists"].append(paged and slim)
        return request(self, method, path, *args, **kwargs)

    return noted


def counting(write):
    def counted(*args):
        write(*args)
        readings["writes"] += 1

    return counted


if os.environ.get("METER_WITHOUT_OBSERVER"):
    Observer._start = lambda self: self._ready.set()
Session.request = noting_lists(waited_in(Session.request))
executor.Executor._next_to_pass = waited_in(executor.Executor._next_to_pass)
executor.write = counting(executor.write)
report = Path(sys.argv.pop(1))
try:
    main()
finally:
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    report.write_text(json.dumps(readings | {"peak_mb": int(peak[1]) * 1024 / 1e6}))

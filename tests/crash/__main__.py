"""Runs every case of a scenario. Run it again with the same results folder to go on, or to retry what failed."""

import argparse
import fcntl
import json
import random
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from urllib.parse import quote

from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.crash.harness import Harness, Survey
from tests.support.programs import PROGRAMS


class Matrix:
    """Workers share nothing but the folder, so more can join from another terminal."""

    def __init__(self, scenario, folder, only, sample):
        self._scenario, self._folder, self._only, self._sample = scenario, folder, only, sample
        self._survey_file, self._results_file = folder / "survey.json", folder / "results.jsonl"
        (folder / "claims").mkdir(parents=True, exist_ok=True)
        self._results_file.touch()
        self._earlier = len(self._results())

    def work(self, _number):
        with Sandbox(programs=PROGRAMS) as sandbox, closing(Harness(self._scenario, sandbox)) as harness:
            with self._claimed("survey", fcntl.LOCK_EX):
                if not self._survey_file.exists():
                    self._survey_file.write_text(json.dumps(asdict(harness.survey()), indent=1))
            while self._run_next(harness):
                pass

    def report(self):
        """Whether all passed."""
        cases, results = [str(case) for case in self._cases()], self._results()
        latest = {result["case"]: result for result in results if result["case"] in cases}
        failed = [case for case, result in latest.items() if result["failure"]]
        for case in failed:
            print(f"\nFAILED {case}\n{latest[case]['failure']}")
        retried = {result["case"] for result in results if result["failure"]} - set(failed)
        writes = {command: len(made) for command, made in self._survey.writes.items()}
        print(
            f"{writes['apply']} writes of apply and {writes['rollback']} of rollback. "
            f"{len(latest) - len(failed)} of {len(cases)} cases passed ({len(retried)} only when run again), "
            f"under {sum(result['requests'] for result in latest.values())} requests."
        )
        return len(latest) == len(cases) and not failed

    def _run_next(self, harness):
        """Whether one was left."""
        for case in sorted(self._pending(), key=lambda case: not harness.can_start(case)):
            with self._claimed(str(case), fcntl.LOCK_EX | fcntl.LOCK_NB) as ours:
                if ours and case in self._pending():
                    self._run(harness, case)
                    return True
        return False

    def _run(self, harness, case):
        began, result = time.monotonic(), {"case": str(case), "failure": "", "requests": 0}
        try:
            result["requests"] = harness.check(case, self._survey).requests
        except Exception:
            result["failure"] = traceback.format_exc()
        with self._claimed("results", fcntl.LOCK_EX), self._results_file.open("a") as file:
            file.write(json.dumps(result) + "\n")
        print("FAILED" if result["failure"] else "ok", case, f"({time.monotonic() - began:.0f} s)", flush=True)

    @contextmanager
    def _claimed(self, name, how):
        """A file lock, which ends with a worker that is killed."""
        with (self._folder / "claims" / quote(name, safe="")).open("w") as file:
            try:
                fcntl.flock(file, how)
            except BlockingIOError:
                yield False
            else:
                yield True

    @cached_property
    def _survey(self):
        return Survey(**json.loads(self._survey_file.read_text()))

    def _pending(self):
        """What failed before this command began is tried again."""
        results = enumerate(self._results())
        settled = {result["case"] for number, result in results if not result["failure"] or number >= self._earlier}
        return [case for case in self._cases() if str(case) not in settled]

    def _cases(self):
        cases = [case for case in self._survey.cases if self._only in str(case)]
        return random.Random(0).sample(cases, min(self._sample, len(cases))) if self._sample else cases

    def _results(self):
        with self._claimed("results", fcntl.LOCK_SH):
            return [json.loads(line) for line in self._results_file.read_text().splitlines()]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.crash", description=__doc__)
    parser.add_argument("results", type=Path, help="a folder")
    parser.add_argument("--scenario", default="tests.crash.moves:SURGE", metavar="MODULE:NAME")
    parser.add_argument("--sandboxes", type=int, default=2, help="how many to run side by side")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the cases whose names contain this")
    parser.add_argument("--sample", type=int, metavar="N", help="only N of the cases, chosen with a fixed seed")
    options = parser.parse_args()
    matrix = Matrix(resolve_name(options.scenario), options.results, options.only, options.sample)
    with ThreadPoolExecutor(options.sandboxes) as pool:
        list(pool.map(matrix.work, range(options.sandboxes)))
    return 0 if matrix.report() else 1


if __name__ == "__main__":
    sys.exit(main())

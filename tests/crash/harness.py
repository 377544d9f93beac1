"""Kills the tool at one write, has another process finish, and judges what is left."""

import json
import random
import re
import signal
import threading
from collections import defaultdict
from dataclasses import dataclass
from itertools import product, takewhile

from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import annotations_of, labels_of, name_of
from tests.crash.relay import TAKE_LOCK, relayed, write_of
from tests.crash.tool import Tool, run
from tests.kube.relays import pass_on, reset

STATE_NAMESPACE = "llmaz-migrate"
_ENDS_IN = {"apply": "applied", "rollback": "original"}
_STARTS_IN = {"apply": "original", "rollback": "applied"}
_REVISIONS_KEPT = 4


@dataclass(frozen=True)
class Case:
    killed: str  # "apply" or "rollback"
    when: str  # "before" or "after"
    write: str
    nth: int
    finished_by: str

    def __str__(self):
        return f"{self.killed} killed {self.when} {self.write} #{self.nth}, then {self.finished_by}"


@dataclass(frozen=True)
class Survey:
    """What an undisturbed `apply` and `rollback` write, and the objects that each leaves."""

    writes: dict
    objects: dict

    @property
    def cases(self):
        return [
            Case(killed, when, write, writes[: index + 1].count(write), finished_by)
            for killed, writes in self.writes.items()
            for index, write in enumerate(writes)
            for when, finished_by in product(("before", "after"), _ENDS_IN)
        ]

    def sample(self, seed, rounds=1):
        """Four cases a round, one of each pair of commands, in an order in which each ends where the next starts."""
        chance = random.Random(seed)
        pairs = [("apply", "rollback"), ("apply", "apply"), ("rollback", "apply"), ("rollback", "rollback")]
        return [
            chance.choice([case for case in self.cases if (case.killed, case.finished_by) == pair])
            for pair in pairs * rounds
        ]


class NotReached(AssertionError):
    """The command ended without making the write."""


class Harness:
    """One sandbox. A case starts from the clean state in which the last one ended, which saves installing again."""

    def __init__(self, scenario, sandbox):
        self._scenario, self._sandbox = scenario, sandbox
        self._commands = {"apply": scenario.arguments, "rollback": scenario.rollback}
        self._cluster = self._state = None

    def close(self):
        if self._cluster:
            self._cluster.close()

    def can_start(self, case):
        return _STARTS_IN[case.killed] == (self._state or "original")

    def survey(self):
        self._install()
        writes, objects = {}, {}
        for command in _ENDS_IN:
            with self._scenario.watch(self._cluster) as seen:
                writes[command] = self._relayed(command, None).made
            assert not seen.harm, seen.harm
            objects[command] = self._judged(command)
        return Survey(writes, objects)

    def check(self, case, survey):
        """Raises AssertionError unless the case ends cleanly. Returns the witness."""
        if self._state is None:
            self._install()
        try:
            return self._check(case, survey)
        except NotReached:  # some writes are made only on a cluster that has never seen the tool
            self._install()
            return self._check(case, survey)

    def _check(self, case, survey):
        if not self.can_start(case):
            other = "rollback" if case.killed == "apply" else "apply"
            self._state = None
            run(self._cluster, *self._commands[other])
            self._judged(other)
        self._state = None
        with self._scenario.watch(self._cluster) as seen:
            trap = self._relayed(case.killed, case)
            output = run(self._cluster, *self._commands[case.finished_by])
        story = f"\n--- killed\n{trap.tool.output}\n--- then\n{output}"
        assert not seen.harm, f"{seen.harm}{story}"
        try:
            found, wanted = self._judged(case.finished_by), survey.objects[case.finished_by]
            odd = [name for name in sorted(found | wanted) if found.get(name) != wanted.get(name)]
            assert not odd, [f"{name} is {found.get(name)}, not {wanted.get(name)}" for name in odd]
        except AssertionError as failure:
            self._state = None
            raise AssertionError(f"{failure}{story}") from failure
        return seen

    def _install(self):
        self.close()
        self._state = None
        self._cluster = self._scenario.set_up(self._sandbox)
        self._state = "original"

    def _relayed(self, command, case):
        return trapped(self._cluster, self._commands[command], case)

    def _judged(self, command):
        state, journal = _ENDS_IN[command], Journal(self._cluster.client, STATE_NAMESPACE)
        getattr(self._scenario, state)(self._cluster)
        for each in takewhile(lambda run: run.state == "rolled back", journal.runs()):
            journal.remove(each)
        left = [each.state for each in journal.runs()]
        assert set(left) == ({"applied"} if state == "applied" else set()), left
        if not left:
            self._shorten_history()
        self._state = state
        return comparable(self._cluster.dump(), state)

    def _shorten_history(self):
        """Helm reads every revision at each call, so each case would be slower than the last."""
        client, releases = self._cluster.client, defaultdict(list)
        for record in client.list(kinds.SECRET, labels="owner=helm,status!=deployed", metadata_only=True):
            releases[record["metadata"]["namespace"], labels_of(record)["name"]].append(record)
        for (namespace, _), records in releases.items():
            for record in sorted(records, key=lambda each: int(labels_of(each)["version"]))[:-_REVISIONS_KEPT]:
                client.delete(kinds.SECRET.ref(name_of(record), namespace))


def trapped(cluster, arguments, case):
    """Runs a command, and kills it at the write of `case` if there is one."""
    trap = _Trap(case)
    with (
        relayed(cluster.kubeconfig, trap.treat) as kubeconfig,
        Tool(cluster, *arguments, kubeconfig=kubeconfig) as trap.tool,
    ):
        trap.armed.set()
        code = trap.tool.wait(None)
    if case and code == 0:
        raise NotReached(f"it wrote only {trap.made}")
    assert code == (-signal.SIGKILL if case else 0), f"exited {code}:\n{trap.tool.output}"
    return trap


class _Trap:
    """Counts the writes that took effect. A refused one is tried again, and so is no point of its own."""

    def __init__(self, case):
        self._case, self._sprung = case, False
        self.made, self.tool, self.armed = [], None, threading.Event()

    def treat(self, exchange):
        self.armed.wait()
        if self._sprung:
            return reset(exchange)
        write, case = write_of(exchange), self._case
        if write == TAKE_LOCK and write in self.made:
            write = ""  # a renewal
        hit = case and write == case.write and self.made.count(write) + 1 == case.nth
        if hit and case.when == "before":
            return self._spring(exchange)
        response = exchange.ask_upstream()
        if write and response.status < 300:
            self.made.append(write)
            if hit:
                return self._spring(exchange)
        return pass_on(exchange, response)

    def _spring(self, exchange):
        self._sprung = True
        self.tool.kill()
        reset(exchange)


def comparable(objects, state):
    """A dump without what differs between two good runs: keys, run ids, the journal and Helm's history."""
    kept = {}
    for name, obj in objects.items():
        metadata = obj["metadata"]
        if STATE_NAMESPACE in (metadata.get("namespace"), metadata["name"]) or labels_of(obj).get("owner") == "helm":
            continue
        if obj["kind"] == kinds.SECRET.name:
            obj["data"] = sorted(obj.get("data", {}))
        if state == "original":  # a rollback keeps it, and a run that was killed early never added it
            metadata["annotations"] = {k: v for k, v in annotations_of(obj).items() if k not in marks.KEEP}
        text = json.dumps(obj, sort_keys=True)
        kept[name] = re.sub(rf'"(caBundle|{marks.CREATED_BY_RUN})": "[^"]+"', r'"\1": "..."', text)
    return kept


def check_sample(scenario, sandbox, seed, rounds=1, most=None):
    """For a test: a few cases, the same each time."""
    harness = Harness(scenario, sandbox)
    try:
        survey = harness.survey()
        for case in survey.sample(seed, rounds)[:most]:
            print(case)
            harness.check(case, survey)
    finally:
        harness.close()

"""CPU time and peak memory, each measured in a process of its own."""

import json
import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

Timed = tuple[float, Any]  # seconds, and the answer


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    answer: Any = None

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:,.0f} MB"


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this process and those that it starts to one core, so that idle threads cost nothing."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def cpu_seconds() -> float:
    """The CPU time of this process and of its workers, whether they still run or have ended."""
    own = time.process_time()
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(True))
    return own + ended.ru_utime + ended.ru_stime + running


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = cpu_seconds
) -> Timed:
    times = []
    for _ in range(repeats):
        began = clock()
        answer = work()
        times.append(clock() - began)
    return min(times), np.asarray(answer).tolist()


def of_command(*command: object, cap_megabytes: int | None = None) -> Cost:
    """Run a command once. The cap is on memory that the process can write to."""

    def cap() -> None:
        if cap_megabytes:
            resource.setrlimit(resource.RLIMIT_DATA, (cap_megabytes << 20,) * 2)

    words = list(map(str, command))
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE, text=True, preexec_fn=cap) as process,
        _sampling(process.pid) as samples,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{words} ended with status {process.returncode}")
    megabytes = max([usage.ru_maxrss << 10, *samples]) / 2**20
    return Cost(usage.ru_utime + usage.ru_stime, megabytes, output)


def in_turn(*commands: Sequence[object], repeats: int = 3) -> list[Cost]:
    """The quickest run of each command. They take turns, since a machine's speed drifts."""
    turns = [[of_command(*command) for command in commands] for _ in range(repeats)]
    return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*turns, strict=True)]


@contextmanager
def _sampling(pid: int) -> Iterator[list[int]]:
    """Twice a second, the bytes of a process and its workers. The kernel's peak is of one alone."""
    samples, done = [], threading.Event()

    def sample() -> None:
        while not done.wait(0.5):
            with suppress(psutil.Error):
                parent = psutil.Process(pid)
                samples.append(sum(p.memory_info().rss for p in (parent, *parent.children(True))))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def job(name: str, *arguments: object, cap_megabytes: int | None = None) -> Cost:
    """Call a function of benchmarks.workloads, such as "tables:write_sites"."""
    command = sys.executable, "-m", "benchmarks.workloads", name, json.dumps(arguments)
    cost = of_command(*command, cap_megabytes=cap_megabytes)
    return Cost(cost.seconds, cost.megabytes, json.loads(cost.answer.splitlines()[-1]))


def of_work(name: str, *arguments: object, cap_megabytes: int | None = None) -> Cost:
    """The same for a function that sets up, and then returns what `timed` gave it."""
    cost = job(name, *arguments, cap_megabytes=cap_megabytes)
    seconds, answer = cost.answer
    return Cost(seconds, cost.megabytes, answer)

"""Time and peak memory, each measured in a process of its own."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    answer: Any = None


def of_command(*command: object, repeats: int = 1, cap_megabytes: int | None = None) -> Cost:
    """The quickest of several runs. The cap is on memory that the process can write to."""

    def cap() -> None:
        if cap_megabytes:
            resource.setrlimit(resource.RLIMIT_DATA, (cap_megabytes << 20,) * 2)

    costs = []
    for _ in range(repeats):
        began = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, text=True, preexec_fn=cap
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command} ended with status {process.returncode}")
        costs.append(Cost(time.perf_counter() - began, usage.ru_maxrss / 1024, output))
    return min(costs, key=lambda cost: cost.seconds)


def of_work(name: str, *arguments: object, cap_megabytes: int | None = None) -> Cost:
    """Run a function of benchmarks.workloads, which sets up and then calls `timed`."""
    cost = of_command(
        sys.executable,
        "-m",
        "benchmarks.workloads",
        name,
        json.dumps(arguments),
        cap_megabytes=cap_megabytes,
    )
    seconds, answer = json.loads(cost.answer.splitlines()[-1])
    return Cost(seconds, cost.megabytes, answer)


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - began)
    return min(times), np.asarray(answer).tolist()

"""Timing beside peers in one run. A peer that is missing, or fails, is skipped and said to be."""

import math
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

warnings.simplefilter("ignore")

_said: set[str] = set()


def seconds(call: Callable[[], object], budget: float = 1.0, least: int = 3) -> float:
    """The quickest of several warm calls. One that takes over 3 s even so is timed only once."""
    time.sleep(0.3)  # the last library's threads spin for a while after their work
    call()
    times: list[float] = []
    total = 0.0
    while total < budget or (len(times) < least and min(times) < 3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return min(times)


def fastest(peers: dict[str, Callable[[], Callable[[], object]]], tries: int) -> tuple[str, float]:
    """The quickest peer. Each is a function that prepares its input and returns the timed call."""
    times = {}
    for name, prepare in peers.items():
        try:
            times[name] = seconds(prepare(), 0.5, tries)
        except Exception as error:
            if name not in _said:
                _said.add(name)
                print(f"Skipped {name}: {type(error).__name__}: {str(error)[:80]}", file=sys.stderr)
    return min(times.items(), key=lambda item: item[1], default=("none installed", math.nan))


def heading(title: str) -> None:
    print(f"\n## {title}\n\n| Case | gramfit | Fastest peer | Its time | Ratio |")
    print("|---|--:|---|--:|--:|", flush=True)


def race(case: str, ours: Callable[[], object], peers: dict, tries: int = 3) -> float:
    """Print a row of the table, and return our time."""
    own = seconds(ours)
    name, other = fastest(peers, tries)
    print(f"| {case} | {ms(own)} | {name} | {ms(other)} | {other / own:.2f}x |", flush=True)
    return own


def ms(value: float) -> str:
    return f"{value * 1e3:,.0f} ms" if value >= 0.1 else f"{value * 1e3:.3g} ms"


def process(*command: object, **environment: str) -> Callable[[], int]:
    """A call that runs a whole process, and returns its peak memory in MB."""
    return partial(_run, [str(word) for word in command], environment)


def _run(command: list[str], environment: dict[str, str]) -> int:
    # A child's peak includes its parent's size at the fork, so a small parent stands between.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", measure, *command],
        check=True,
        capture_output=True,
        env=os.environ | environment,
    )
    return int(done.stdout) // (1 << (20 if sys.platform == "darwin" else 10))

"""Runs a program for a benchmark, and says what it cost."""
import dataclasses
import os
import pathlib
import subprocess
import sys
import tempfile
import time


@dataclasses.dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float  # resident, so the heap and all else; never less than the calling script's own, about 12
    output: pathlib.Path


def run(command, output, stdin=None, status=0):
    """Saves what the program prints in the file `output`. Any exit status but `status` ends the benchmark."""
    with open(output, "wb") as out, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=errors)
        _, waited, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(waited)
        if child.returncode != status:
            errors.seek(0)
            sys.exit(f"{command[0]} ended with status {child.returncode}: {errors.read().decode()}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def take_turns(rounds, run_one, entrants):
    """Each entrant's runs. They take turns, so that all meet the same machine."""
    return zip(*([run_one(*entrant) for entrant in entrants] for _ in range(rounds)))

"""What the engine itself costs, through a transport that does nothing: engine.py BUILD_FOLDER"""
import json
import os
import subprocess
import sys

import _timing as timing

TARGET = 30e6  # messages a second on one core
ROUNDS = 20


def run(build, qps, size, threads=1):
    program = os.path.join(build, "tests", "null_run")
    return json.loads(subprocess.check_output([program, str(qps), str(size), str(threads)]))


def rate(done, clock):
    return done["messages"] / done[clock] * 1e9


def race(build, entrants, clock):
    """Each one's runs, fastest first."""
    raced = timing.take_turns(ROUNDS, run, [(build, *entrant) for entrant in entrants])
    return [sorted(runs, key=lambda done: -rate(done, clock)) for runs in raced]


def main(build):
    print("| Messages | QPs | Million a second of CPU | Slowest run | Over the target | Cost over 1 QP's "
          "| Heap change, bytes |")
    for size, label in (64, "64 B, in batches"), (65536, "64 KiB, each signalled"):
        counts = (1, 16, 256, 4096)
        raced = race(build, [(qps, size) for qps in counts], "cpu_ns")
        for qps, runs in zip(counts, raced):
            best, worst = rate(runs[0], "cpu_ns"), rate(runs[-1], "cpu_ns")
            print(f"| {label} | {qps} | {best / 1e6:.0f} | {worst / 1e6:.0f} | {best / TARGET:.1f}x "
                  f"| {rate(raced[0][0], 'cpu_ns') / best:.2f}x | {max(done['heap_change_bytes'] for done in runs)} |")

    print("\n| Threads | Million a second | Over one thread's |")
    counts = [threads for threads in (1, 2, 4, 8, 16) if threads <= len(os.sched_getaffinity(0))]
    raced = race(build, [(64, 65536, threads) for threads in counts], "elapsed_ns")
    rates = [rate(runs[0], "elapsed_ns") for runs in raced]
    for threads, best in zip(counts, rates):
        print(f"| {threads} | {best / 1e6:.0f} | {best / rates[0]:.2f}x |")


if __name__ == "__main__":
    main(sys.argv[1])

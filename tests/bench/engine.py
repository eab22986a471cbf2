"""What the engine itself costs, through a transport that does nothing: engine.py BUILD_FOLDER"""
import json
import os
import subprocess
import sys

TARGET = 30e6  # messages a second on one core


def run(build, qps, size, threads=1):
    program = os.path.join(build, "tests", "null_run")
    return json.loads(subprocess.check_output([program, str(qps), str(size), str(threads)]))


def main(build):
    print("| Messages | QPs | Million a second of CPU | Over the target | Cost over 1 QP's | Heap change, bytes |")
    for size, label in (64, "64 B, in batches"), (65536, "64 KiB, each signalled"):
        runs = {qps: run(build, qps, size) for qps in (1, 16, 256, 4096)}
        rates = {qps: done["messages"] / done["cpu_ns"] * 1e9 for qps, done in runs.items()}
        for qps, rate in rates.items():
            print(f"| {label} | {qps} | {rate / 1e6:.0f} | {rate / TARGET:.1f}x | {rates[1] / rate:.2f}x "
                  f"| {runs[qps]['heap_change_bytes']} |")

    print("\n| Threads | Million a second | Over one thread's |")
    cores = len(os.sched_getaffinity(0))
    runs = {threads: run(build, 64, 65536, threads) for threads in (1, 2, 4, 8, 16) if threads <= cores}
    rates = {threads: done["messages"] / done["elapsed_ns"] * 1e9 for threads, done in runs.items()}
    for threads, rate in rates.items():
        print(f"| {threads} | {rate / 1e6:.0f} | {rate / rates[1]:.2f}x |")


if __name__ == "__main__":
    main(sys.argv[1])

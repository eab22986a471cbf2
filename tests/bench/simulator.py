#!/usr/bin/python3
"""How many data packets the simulated link carries for a second of processor time, and in how much memory.

    tests/bench/simulator.py BUILD_FOLDER

Each case is a whole `longhaul bw` run, so the engine's work counts too. ACKs are simulated but not counted.
It ends with status 1 if a case is below the floor.
"""
import json
import os
import pathlib
import subprocess
import sys

FLOOR_PACKETS_PER_S = 5e6
LONG_LINK = "sim:rate=40G,rtt=5ms,mtu=1024,window=512"
CASES = [
    ("40 Gb/s, 5 ms, 48 QPs", f"{LONG_LINK} -s 1M -q 48 -D 2s"),
    ("the same, ten times as long", f"{LONG_LINK} -s 1M -q 48 -D 20s"),
    ("READ behind a bottleneck", f"{LONG_LINK},port=100G --op read -q 48 -D 2s"),
    ("with loss, so no trains", f"{LONG_LINK},loss=0.0001% -s 1M -q 48 -D 1s"),
    ("one-packet messages", f"{LONG_LINK} -s 1K -t 512 -q 48 -D 1s"),
    ("400 Gb/s, 100 ms, 2,400 QPs", "sim:rate=400G,rtt=100ms,window=512 -t 32 -q 2400 -D 2s"),
    ("the same at MTU 1024, 9,600 QPs", "sim:rate=400G,rtt=100ms,window=512,mtu=1024 -t 8 -q 9600 -D 2s"),
]


def measure(program, line):
    """The data packets, the processor's seconds and the peak memory in MiB."""
    with subprocess.Popen([program, "bw", *line.split(), "--json"], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"longhaul bw {line} failed")
    result = json.loads(output)
    settings = result["settings"]
    packets = result["directions"][0]["completed_messages"] * -(-settings["size_bytes"] // settings["mtu"])
    return packets, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program = pathlib.Path(sys.argv[1]) / "longhaul"
    print(f"{'':34}{'M packets':>10}{'M/s':>8}{'x floor':>9}{'MiB':>7}")
    ratios = []
    for name, line in CASES:
        packets, seconds, memory = measure(program, line)
        ratios.append(packets / seconds / FLOOR_PACKETS_PER_S)
        print(f"{name:34}{packets / 1e6:10.1f}{packets / seconds / 1e6:8.1f}{ratios[-1]:9.1f}{memory:7.0f}")
    return int(min(ratios) < 1)


if __name__ == "__main__":
    sys.exit(main())

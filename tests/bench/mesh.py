#!/usr/bin/python3
"""How mesh grows with the number of pairs, and how full its tuning leaves seeded random links. All is simulated.

    tests/bench/mesh.py BUILD [LINKS [FIRST_SEED]]
"""
import json
import pathlib
import random
import statistics
import sys
import tempfile

import _timing as timing

RTT_NS = 10e6
PAIRS = (1, 16, 64, 256, 1024)
LINEAR = 1.5  # times the cost for each pair, from 64 pairs to 256
FULL = 0.9


def mesh(program, *words):
    with tempfile.TemporaryDirectory() as folder:
        run = timing.run([program, "mesh", *words, "--json", "--quiet"], pathlib.Path(folder, "mesh.json"))
        return run, json.loads(run.output.read_text())


def grows_linearly(program):
    """Every pair does the same work whatever their number, since its window binds. One process plays all the hosts."""
    costs, setups = {}, set()
    print("| Pairs | Processor time | Peak memory | Round trips to set up |")
    for pairs in PAIRS:
        path = f"sim:rate=400G,rtt={RTT_NS:.0f}ns,window=64,hosts={pairs}"
        runs, results = zip(*(mesh(program, path, "-D", "2s") for _ in range(3)))
        costs[pairs] = min(run.cpu_seconds for run in runs), min(run.peak_mib for run in runs)
        setups.add(results[0]["setup_ns"])
        print("| {} | {:.2f} s | {:.0f} MiB | {:.1f} |".format(pairs, *costs[pairs], results[0]["setup_ns"] / RTT_NS))
    ratios = [many / few for many, few in zip(costs[256], costs[64])]
    print(f"256 pairs over 64: {ratios[0]:.1f} times the processor time, and {ratios[1]:.1f} times the memory")
    return max(ratios) <= 4 * LINEAR and len(setups) == 1


def random_link(seed):
    """Its text, and the goodput that it has room for."""
    dice = random.Random(seed)
    rate_gbps, hosts = dice.choice([10, 40, 100, 200, 400]), dice.choice([2, 3, 4, 8, 16, 32])
    rtt_ms, mtu = dice.choice([0.2, 1, 2, 5, 10, 30]), dice.choice([1024, 4096, 4096])
    port_gbps = dice.choice([port for port in (10, 25, 100, 200, 400) if port * hosts > rate_gbps])
    buffer_bytes = max(int(rate_gbps * 1e6 / 8 * rtt_ms * dice.choice([0.02, 0.1, 0.3])), 1 << 18)
    keys = [f"rate={rate_gbps}G,rtt={rtt_ms}ms,port={port_gbps}G,mtu={mtu},hosts={hosts}",
            dice.choice(["", "window=128", "window=512", "window=2048"]),
            dice.choice(["", "", f"queue={buffer_bytes}", f"pfc={buffer_bytes}", f"ecn={buffer_bytes}",
                         f"members={dice.choice([2, 4])},seed={seed}", "loss=0.0001%"])]
    return "sim:" + ",".join(filter(None, keys)), rate_gbps * 1e9 * mtu / (mtu + 82)


def tuning_fills(program, seeds):
    shares, trials = [], []
    for path, room_bps in map(random_link, seeds):
        result = mesh(program, path, "--tune")[1]
        shares.append(result["goodput_bps"] / room_bps)
        trials.append(len(result["trials"]))
        if not FULL <= shares[-1] <= 1.01:
            print(f"MISSED with {shares[-1]:.0%}: longhaul mesh {path} --tune", flush=True)
    print(f"--tune on {len(shares)} links: from {min(shares):.0%} to {max(shares):.0%} of the link, with a median of "
          f"{statistics.median(shares):.0%}, in {statistics.median(trials):.0f} trials and at most {max(trials)}")
    return FULL <= min(shares) and max(shares) <= 1.01


def main(build, links="20", first_seed="1"):
    program = pathlib.Path(build).resolve() / "longhaul"
    linear = grows_linearly(program)
    return 0 if tuning_fills(program, range(int(first_seed), int(first_seed) + int(links))) and linear else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 4 else __doc__)

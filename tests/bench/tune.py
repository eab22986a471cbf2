#!/usr/bin/python3
"""Tunes seeded random simulated paths, and holds each result to arithmetic on the path's hidden settings.

    tests/bench/tune.py BUILD [PATHS [FIRST_SEED]]
"""
import json
import pathlib
import resource
import shlex
import statistics
import subprocess
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "cli"))
import tune_paths  # noqa: E402

LONGEST = [tune_paths.Path(400e9, 0.1, 4096), tune_paths.Path(400e9, 0.1, 4096, window=512),
           tune_paths.Path(400e9, 0.1, 1024, window=512)]
LONGEST_LIMIT_S = 60


def search(program, path):
    return json.loads(subprocess.run([program, *path.words(), "--json", "--quiet"], capture_output=True).stdout)


def tune(program, path):
    """The result, whether it meets every target, and the seconds that it took."""
    start = time.monotonic()
    result = search(program, path)
    faults = tune_paths.faults(path, result)
    if faults:
        print(f"MISSED with {', '.join(faults)}: longhaul {shlex.join(path.words())}", flush=True)
    return result, not faults, time.monotonic() - start


def summarise(paths, results):
    filled = [(path, result) for path, result in zip(paths, results) if result["outcome"] == "filled"]
    many = [(path, result) for path, result in filled if path.fewest_qps() >= 4]
    figures = {
        "trials": [len(result["trials"]) for result in results],
        "share of the link's goodput": [result["best"]["goodput_bps"] / path.line_bps() for path, result in filled],
        "QPs over the fewest (of 4 or more)": [result["best"]["qps"] / path.fewest_qps() for path, result in many],
        "window over the true one": [result["window_packets"] / path.window for path, result in zip(paths, results)
                                     if result["window_packets"] and path.window],
    }
    print(f"{sum(1 for path in paths if path.port_bps)} have a bottleneck below the port's rate; {len(filled)} were "
          f"filled, and {sum(result['outcome'] == 'bounded' for result in results)} need more QPs than the bound")
    print(f"{'':36}{'paths':>6}{'least':>8}{'median':>8}{'most':>8}")
    for name, values in figures.items():
        if values:
            print(f"{name:36}{len(values):6}{min(values):8.3f}{statistics.median(values):8.3f}{max(values):8.3f}")


def tune_lossy(program, seeds):
    """These have no target but honesty: a link that is called full must nearly be."""
    shares, false = [], 0
    for path in map(tune_paths.lossy_path, seeds):
        result = search(program, path)
        shares.append(result["best"]["goodput_bps"] / path.line_bps() if result["best"] else 0)
        false += result["outcome"] == "filled" and shares[-1] < 0.85
    print(f"With random loss at a shallow queue, of the link's goodput: least {min(shares):.0%}, median "
          f"{statistics.median(shares):.0%}; {sum(share >= 0.9 for share in shares)} of {len(shares)} reach 90%, and "
          f"{false} below 85% are called full")
    return false == 0


def main(build, count="100", first_seed="1"):
    program = pathlib.Path(build).resolve() / "longhaul"
    seeds = range(int(first_seed), int(first_seed) + int(count))
    paths = [tune_paths.random_path(seed) for seed in seeds]
    results, met, _ = zip(*(tune(program, path) for path in paths))
    print(f"Simulated: {sum(met)} of {len(paths)} paths meet every target")
    summarise(paths, results)
    passed = tune_lossy(program, [1000 + seed for seed in seeds]) and all(met)
    for path in LONGEST:
        before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        result, reached, seconds = tune(program, path)
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
        print(f"400 Gb/s, 100 ms, MTU {path.mtu}, window {path.window or 'none'}: {result['best']['qps']} QPs in "
              f"{len(result['trials'])} trials and {seconds:.1f} s ({cpu_s:.1f} s of CPU)")
        passed &= reached and seconds < LONGEST_LIMIT_S
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 4 else __doc__)

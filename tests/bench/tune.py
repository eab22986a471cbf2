#!/usr/bin/python3
"""Tunes seeded random simulated paths, and holds each result to arithmetic on the path's hidden settings. Then tunes
the lab's link with loss and a shallow queue. Where there is loss, the advised command is run again.

    tests/bench/tune.py BUILD [PATHS [FIRST_SEED]]
"""
import functools
import json
import pathlib
import resource
import shlex
import statistics
import subprocess
import sys
import time

import _lab

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "cli"))
import tune_paths  # noqa: E402

LONGEST = [tune_paths.Path(400e9, 0.1, 4096), tune_paths.Path(400e9, 0.1, 4096, window=512),
           tune_paths.Path(400e9, 0.1, 1024, window=512)]
LONGEST_LIMIT_S = 60


# netem's limit also counts the 283 packets that the link holds in one direction.
LAB = tune_paths.Path(100e6, 0.05, 1024, window=512)
LAB_LINKS = [f"--forward-loss {loss} --netem 'limit {limit}'" for loss, limit in
             [("0.001%", 400), ("0.01%", 340), ("0.003%", 340), ("0.01%", 400), ("0.1%", 566)]]
LAB_STEP = """
wan --reset; wan {link}
longhaul tune far -m 1024 --json --quiet >tune.json; show tune.json
$(grep -o -m 1 'longhaul bw [^"]*' tune.json) --json --quiet >bw.json; show bw.json
"""


def run(program, *words):
    return json.loads(subprocess.run([program, *words, "--json", "--quiet"], capture_output=True).stdout)


def tune(program, path):
    """The result, whether it meets every target, and the seconds that it took."""
    start = time.monotonic()
    result = run(program, *path.words())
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


def rerun_in_lab(build):
    script = "".join(LAB_STEP.format(link=link) for link in LAB_LINKS)
    results = _lab.results(build, script, "--rate", "100M", "--rtt", "50ms", "--window", "512")
    for link, result, again in zip(LAB_LINKS, results, results, strict=True):
        rerun = tune_paths.Rerun(LAB, result, again.get("goodput_bps") or 0)
        said_bps = result["best"]["goodput_bps"] if result["best"] else 0
        print(f"{link:48}{len(result['trials']):3} trials, {result['outcome']} at {said_bps / LAB.line_bps():.0%}; "
              f"run again, {rerun.share():.0%}", flush=True)
        yield rerun


def judge_reruns(title, reruns):
    shares = [rerun.share() for rerun in reruns]
    filled, repeated = sum(rerun.fills() for rerun in reruns), sum(rerun.repeats() for rerun in reruns)
    print(f"{title}: run again, {filled} of {len(reruns)} fill 85% of the link (least {min(shares):.0%}, median "
          f"{statistics.median(shares):.0%}), and {repeated} repeat within 15%; "
          f"{tune_paths.median_trials(rerun.result for rerun in reruns)} trials in the median")
    return filled >= 0.9 * len(reruns) and repeated >= 39 / 40 * len(reruns)


def main(build, count="100", first_seed="1"):
    program = pathlib.Path(build).resolve() / "longhaul"
    seeds = range(int(first_seed), int(first_seed) + int(count))
    paths = [tune_paths.random_path(seed) for seed in seeds]
    results, met, _ = zip(*(tune(program, path) for path in paths))
    print(f"Simulated: {sum(met)} of {len(paths)} paths meet every target")
    summarise(paths, results)
    lossy = [tune_paths.Rerun.of(tune_paths.lossy_path(1000 + seed), functools.partial(run, program)) for seed in seeds]
    passed = judge_reruns("Simulated, with loss and a shallow queue", lossy) and all(met)
    for path in LONGEST:
        before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        result, reached, seconds = tune(program, path)
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
        print(f"400 Gb/s, 100 ms, MTU {path.mtu}, window {path.window or 'none'}: {result['best']['qps']} QPs in "
              f"{len(result['trials'])} trials and {seconds:.1f} s ({cpu_s:.1f} s of CPU)")
        passed &= reached and seconds < LONGEST_LIMIT_S
    passed &= judge_reruns("In the lab", list(rerun_in_lab(build)))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 4 else __doc__)

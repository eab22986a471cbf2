"""bw beside perftest, at equal settings, in the lab: perftest.py BUILD_FOLDER

Both run for a count of messages, since the guest's clock counts instructions and perftest spins while it waits.
"""
import json
import pathlib
import re
import sys
import tempfile

import _lab as lab

# round trip in ms, operation, QPs, size, depth, messages for each QP, perftest's further flags
POINTS = [(rtt, op, qps, 65536, 16, (60 if rtt == 10 else 24) if qps == 1 else 24, "")
          for rtt in (10, 100) for op in ("write", "read", "send") for qps in (1, 8)]
POINTS.append((0, "write", 1, 64, 128, 19200, "-l 32 -Q 32"))

STEP = """
wan --rtt {rtt}ms
ib_{op}_bw -d rxb -F -m 1024 -u 19 {shared} {more} >/dev/null & listening 18515
{{ time ib_{op}_bw -d rxa -F -m 1024 -u 19 {shared} {more} 198.51.100.1; }} >{number}.txt 2>&1
wait
longhaul bw far --op {op} -m 1024 -u 19 {shared} --quiet --json >{number}.json
"""


def measure(build, points, folder):
    script = "TIMEFORMAT='cpu %P'\n"
    for number, (rtt, op, qps, size, depth, count, more) in points:
        shared = f"-q {qps} -s {size} -t {depth} -n {count}" + (" -o 16" if op == "read" else "")
        script += STEP.format(rtt=rtt, op=op, shared=shared, more=more, number=number)
    lab.run(build, script, folder, "--time-limit", "3000")


def main(build, *chosen):
    points = [(number, point) for number, point in enumerate(POINTS) if not chosen or str(number) in chosen]
    with tempfile.TemporaryDirectory() as folder:
        measure(build, points, folder)
        print("| RTT | Op | QPs | Size | perftest, Mb/s | longhaul, Mb/s | Ratio | perftest's CPU | Our CPU |")
        for number, (rtt, op, qps, size, _, count, _) in points:
            text = pathlib.Path(folder, f"{number}.txt").read_text()
            ours = json.loads(pathlib.Path(folder, f"{number}.json").read_text())["directions"][0]
            mebibytes, millions = re.search(rf"^ *{size}[ \t].*", text, re.M)[0].split()[-2:]
            # Whichever column has more digits.
            by_rate = float(millions) * 1e6 > float(mebibytes) * 100
            theirs_bps = 8 * (float(millions) * 1e6 * size if by_rate else float(mebibytes) * 2**20)
            # As perftest counts: all bytes, from the first post to the last completion.
            ours_bps = qps * count * size * 8e9 / ours["elapsed_ns"]
            theirs_cpu = float(re.search(r"cpu (\S+)", text)[1])
            print(f"| {rtt} ms | {op} | {qps} | {size} | {theirs_bps / 1e6:.2f} | {ours_bps / 1e6:.2f} "
                  f"| {ours_bps / theirs_bps:.3f}x | {theirs_cpu:.0f}% | {ours['cpu_fraction']:.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The share of a core that watch takes with 10,000 QPs, beside rdma(8) once a second: watch_outside.py BUILD_FOLDER

It runs in the lab, whose processor does one instruction a nanosecond. Each device there has half of the QPs.
"""
import json
import pathlib
import sys
import tempfile

import _lab as lab

QPS, SECONDS = 10000, 20

# The goodput of all the QPs together, in messages of 64 bytes, and the options of one more program.
LOADS = {"One busy, beside idle ones": ("1k", "-m 1024"), "All busy": ("1M", None)}

SCRIPT = """
TIMEFORMAT='%R %U %S'
longhaul serve -p 18600 --max-qps {qps} &>/dev/null &
listening 18600
rdma resource show qp >/dev/null
"""
STEP = """
longhaul bw far -p 18600 -q {half} -s 64 -t 1 --rate-limit {rate} -D 600 --quiet &>/dev/null & programs=$!
until (($(rdma resource show qp | grep -c 'RC state RTS') >= {qps})); do sleep 2; done
{beside}
{{ time longhaul watch --time {seconds} --json --quiet >{name}.json; }} 2>{name}.ours
{{ time rdma resource show qp >/dev/null; }} 2>{name}.theirs
kill -KILL $programs
while rdma resource show qp | grep -q RC; do sleep 2; done
"""


def times(path):
    real, user, system = map(float, path.read_text().split())
    return real, user + system


def main(build):
    script = SCRIPT.format(qps=QPS)
    for name, (rate, options) in enumerate(LOADS.values()):
        beside = f'longhaul bw far {options} -D 600 --quiet &>/dev/null & programs+=" $!"; sleep 1' if options else ""
        script += STEP.format(name=name, qps=QPS, half=QPS // 2, rate=rate, beside=beside, seconds=SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        lab.run(build, script, folder, "--rtt", "200ms")
        print("| Of 10,000 QPs | Seen busy | watch, with its report | rdma(8), once a second | Target |")
        for name, load in enumerate(LOADS):
            real, cpu = times(pathlib.Path(folder, f"{name}.ours"))
            busy = len(json.loads(pathlib.Path(folder, f"{name}.json").read_text())["qps"])
            theirs = times(pathlib.Path(folder, f"{name}.theirs"))[1]
            print(f"| {load} | {busy} | {cpu / real:.1%} | {theirs:.1%} | 5% |")


if __name__ == "__main__":
    main(sys.argv[1])

"""The round trips that connecting many QPs takes, beside perftest, in the lab: connecting.py BUILD_FOLDER

Each command runs at two round trips. What the second takes longer is counted, which leaves out the guest's own work.
"""
import json
import pathlib
import sys
import tempfile

import _lab as lab

RTTS_MS = (100, 600)
POINTS = [(way, qps) for way in ("", "-R") for qps in (1, 32, 1024)]

STEP = """
wan --rtt {rtt}ms
{{ time longhaul bw far {shared} --quiet --json >{name}.json; }} 2>{name}.ours
"""
PEER_STEP = """
ib_write_bw -d rxb -F {shared} >/dev/null & listening 18515
{{ time ib_write_bw -d rxa -F {shared} 198.51.100.1 >/dev/null 2>&1; }} 2>{name}.theirs
wait
"""


def measure(build, folder):
    script = "TIMEFORMAT=%R\n"
    for way, qps in POINTS:
        step = STEP if way else STEP + PEER_STEP  # nothing shows when perftest listens for rdma_cm
        for rtt in RTTS_MS:
            script += step.format(rtt=rtt, shared=f"{way} -q {qps} -s 2 -t 5 -n 5 -u 19", name=f"{qps}{way}-{rtt}")
    lab.run(build, script, folder)


def round_trips(folder, name, suffix, seconds_in):
    near, far = (seconds_in(pathlib.Path(folder, f"{name}-{rtt}.{suffix}").read_text()) for rtt in RTTS_MS)
    return (far - near) * 1000 / (RTTS_MS[1] - RTTS_MS[0])


def main(build):
    with tempfile.TemporaryDirectory() as folder:
        measure(build, folder)
        print("| Connected by | QPs | Round trips to connect | For the whole command | perftest's | Ratio |")
        for way, qps in POINTS:
            name = f"{qps}{way}"
            connecting = round_trips(folder, name, "json", lambda text: json.loads(text)["setup_ns"] / 1e9)
            ours = round_trips(folder, name, "ours", float)
            theirs = None if way else round_trips(folder, name, "theirs", float)
            peer = f"{theirs:.0f} | {ours / theirs:.3f}x" if theirs else "|"
            print(f"| {'rdma_cm' if way else 'the control connection'} | {qps} | {connecting:.1f} | {ours:.0f} "
                  f"| {peer} |")


if __name__ == "__main__":
    main(sys.argv[1])

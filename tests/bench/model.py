"""The path model against real verbs in the lab: model.py BUILD_FOLDER"""
import json
import os
import statistics
import subprocess
import sys
import tempfile

import _lab as lab

# round trip, window, ACK spacing, loss, seconds, workload. The link carries 100 Mb/s.
POINTS = [
    ("30ms", 129, 66, "0", 2, "-m 1024 -s 64K"),
    ("30ms", 129, 66, "0", 2, "-m 1024 -s 300K"),
    ("30ms", 129, 66, "0", 3, "-m 1024 -s 2M -t 4"),
    ("70ms", 129, 66, "0", 4, "-m 2048 -s 40K -q 2"),
    ("70ms", 129, 66, "0", 4, "-m 1024 -s 16K -t 3"),
    ("70ms", 129, 66, "0", 4, "-m 1024 -s 200K -t 1"),
    ("70ms", 129, 66, "0", 4, "-m 1024 -s 96K -q 3 --op send"),
    ("70ms", 129, 66, "0", 4, "-m 1024 -s 4K -o 8 --op read"),
    ("70ms", 129, 66, "0", 4, "-m 1024 -s 64K --op read"),
    ("70ms", 129, 66, "0", 3, "-m 1024 -s 64K -q 8"),
    ("120ms", 512, 16, "0", 5, "-m 1024 -s 1M -t 8"),
    ("120ms", 300, 128, "0", 6, "-m 1024 -s 700K -t 8"),
    ("120ms", 256, 256, "0", 6, "-m 2048 -s 1M -t 8"),
    ("30ms", 129, 66, "0.1%", 10, "-m 1024 -s 64K"),
    ("30ms", 129, 66, "1%", 15, "-m 1024 -s 64K"),
    ("30ms", 129, 66, "1%", 10, "-m 1024 -s 2K"),
    ("70ms", 129, 66, "0.3%", 15, "-m 1024 -s 16K -q 3"),
    ("70ms", 512, 16, "0.1%", 15, "-m 1024 -s 64K"),
    ("70ms", 512, 16, "1%", 20, "-m 1024 -s 64K"),
]


def measure(build):
    script = "\n".join(f"wan --rtt {rtt} --window {window} --ack-every {spacing} --forward-loss {loss}; "
                       f"longhaul bw far {workload} -D {seconds} --quiet --json >{number}.json"
                       for number, (rtt, window, spacing, loss, seconds, workload) in enumerate(POINTS))
    with tempfile.TemporaryDirectory() as folder:
        lab.run(build, script, folder, "--rate", "100M", "--window", "129", "--time-limit", "900")
        for number in range(len(POINTS)):
            with open(os.path.join(folder, f"{number}.json")) as result:
                yield json.load(result)["goodput_bps"]


def predict(program, rtt, window, spacing, loss, workload):
    line = f"bdp --rate 100M --rtt {rtt} --window {window} --ack-every {spacing} --loss {loss} {workload} --json"
    return json.loads(subprocess.check_output([program, *line.split()]))["given"]["goodput_bps"]


def main(build):
    program = os.path.abspath(os.path.join(build, "longhaul"))
    errors = {"without loss": [], "with loss": []}
    print("| RTT | Window | ACK every | Loss | Workload | Measured, Mb/s | Model | Error |")
    for (rtt, window, spacing, loss, _, workload), measured in zip(POINTS, measure(build)):
        predicted = predict(program, rtt, window, spacing, loss, workload)
        error = predicted / measured - 1
        errors["without loss" if loss == "0" else "with loss"].append(abs(error))
        print(f"| {rtt} | {window} | {spacing} | {loss} | `{workload}` | {measured / 1e6:.2f} | {predicted / 1e6:.2f} "
              f"| {error:+.1%} |")
    for kind, values in errors.items():
        print(f"{kind}: mean error {statistics.mean(values):.1%}, worst {max(values):.1%}")


if __name__ == "__main__":
    main(sys.argv[1])

"""The path model and its recommendations against real verbs in the lab: model.py BUILD_FOLDER [GROUP...]"""
import collections
import json
import os
import subprocess
import sys

import _lab

# The link carries 100 Mb/s, behind a port as fast as the guest's processor. With no workload, bdp recommends one.
Point = collections.namedtuple("Point", "rtt window spacing loss seconds workload queue_packets", defaults=(None, None))
PORT_RATE = "1G"
FRAME_BYTES = 1106

GROUPS = {
    "lossless": [
        Point("30ms", 129, 66, "0", 2, "-m 1024 -s 64K"),
        Point("30ms", 129, 66, "0", 2, "-m 1024 -s 300K"),
        Point("30ms", 129, 66, "0", 3, "-m 1024 -s 2M -t 4"),
        Point("70ms", 129, 66, "0", 4, "-m 2048 -s 40K -q 2"),
        Point("70ms", 129, 66, "0", 4, "-m 1024 -s 16K -t 3"),
        Point("70ms", 129, 66, "0", 4, "-m 1024 -s 200K -t 1"),
        Point("70ms", 129, 66, "0", 4, "-m 1024 -s 96K -q 3 --op send"),
        Point("70ms", 129, 66, "0", 4, "-m 1024 -s 4K -o 8 --op read"),
        Point("70ms", 129, 66, "0", 4, "-m 1024 -s 64K --op read"),
        Point("70ms", 129, 66, "0", 3, "-m 1024 -s 64K -q 8"),
        Point("120ms", 512, 16, "0", 5, "-m 1024 -s 1M -t 8"),
        Point("120ms", 300, 128, "0", 6, "-m 1024 -s 700K -t 8"),
        Point("120ms", 256, 256, "0", 6, "-m 2048 -s 1M -t 8"),
    ],
    "loss": [
        Point("30ms", 129, 66, "1%", 30, "-m 1024 -s 64K"),
        Point("30ms", 129, 66, "0.1%", 10, "-m 1024 -s 64K"),
        Point("30ms", 129, 66, "1%", 10, "-m 1024 -s 2K"),
        Point("70ms", 512, 16, "1%", 20, "-m 1024 -s 64K"),
        Point("50ms", 512, 66, "0.1%", 10, "-m 1024 -s 64K -q 11"),
        Point("70ms", 129, 66, "0.3%", 8, "-m 1024 -s 16K -q 3"),
        Point("70ms", 512, 16, "0.1%", 10, "-m 1024 -s 64K"),
    ],
    "queue": [
        Point("50ms", 512, 66, "0", 8, "-m 1024 -s 64K", 140),
        Point("50ms", 512, 66, "0", 6, "-m 1024 -s 64K -q 4", 565),
        Point("20ms", 256, 16, "0.1%", 6, "-m 1024 -s 16K -q 2", 110),
        Point("50ms", 129, 66, "0.1%", 6, "-m 1024 -s 64K -q 5", 280),
    ],
    "recommended": [
        Point("50ms", 512, 66, "0.1%", 4),
        Point("50ms", 512, 66, "0.1%", 4, queue_packets=280),
        Point("50ms", 512, 66, "1%", 3),
        Point("50ms", 512, 66, "0", 5, queue_packets=140),
        Point("20ms", 129, 66, "0.1%", 4),
    ],
}


def ask_bdp(program, point):
    queue = f"{point.queue_packets * FRAME_BYTES}" if point.queue_packets else "100M"
    bottleneck = f"--port-rate {PORT_RATE} --queue {queue}" if point.workload or point.queue_packets else ""
    line = (f"bdp --rate 100M --rtt {point.rtt} --window {point.window} --ack-every {point.spacing} "
            f"--loss {point.loss} --recovery soft-roce {bottleneck} {point.workload or '-m 1024'} --json")
    return json.loads(subprocess.check_output([program, *line.split()]))


def plan_of(program, point):
    """What bdp expects, with the options that run it and the goodput of the full link."""
    answer = ask_bdp(program, point)
    plan = answer["given" if point.workload else "recommended"]
    options = point.workload or "-m {mtu} -s {size_bytes} -q {qps} -t {depth} -u {ack_timeout}".format(**plan)
    return dict(plan, options=options, line_bps=answer["line_goodput_bps"])


def link_lines(point):
    """netem's limit counts the packets that it delays, so a shallow queue has all the delay on the way back."""
    line = f"wan --rtt {point.rtt} --window {point.window} --ack-every {point.spacing} --forward-loss {point.loss}"
    if not point.queue_packets:
        return f"{line} --netem 'limit 100000'"
    return (f"{line} --netem 'delay 0ms limit {point.queue_packets}'; "
            f"tc -n wan qdisc change dev wa root netem delay {point.rtt} limit 100000")


def measure(build, points, plans):
    script = "\n".join(f"{link_lines(point)}; longhaul bw far {plan['options']} -D {point.seconds} --quiet --json "
                       ">point.json; show point.json" for point, plan in zip(points, plans))
    for result in _lab.results(build, script, "--rate", "100M", "--window", "129"):
        yield result["goodput_bps"] or float("nan")


def print_rows(build, points):
    program = os.path.abspath(os.path.join(build, "longhaul"))
    plans = [plan_of(program, point) for point in points]
    for point, plan, measured in zip(points, plans, measure(build, points, plans), strict=True):
        low, high = plan["goodput_range_bps"]["low"], plan["goodput_range_bps"]["high"]
        print(f"| {point.rtt} | {point.window} | {point.spacing} | {point.loss} | {point.queue_packets or 'deep'} "
              f"| `{plan['options']}` | {measured / 1e6:.2f} | {measured / plan['line_bps']:.0%} "
              f"| {plan['goodput_bps'] / 1e6:.2f} | {low / 1e6:.1f} to {high / 1e6:.1f} "
              f"| {plan['goodput_bps'] / measured - 1:+.1%} |", flush=True)


def main(build, groups):
    print("| RTT | Window | ACK every | Loss | Queue | Workload | Mb/s | Of the link | Model | Range | Error |")
    for group in groups or GROUPS:
        print_rows(build, GROUPS[group])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])

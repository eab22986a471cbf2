"""What `boost` gains and costs, beside the same program alone: boost.py BUILD_FOLDER [simulated|null|cost|lab|harm]

On the null device, other work on the machine only ever adds to the time, so the quickest of many short runs counts. The
lab's clock counts instructions, so its figures repeat.
"""
import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile

import _lab as lab
import _timing as timing

BOOST = "longhaul boost --output /dev/null --"
PERFTEST = """
{boost} {tool} -d rxb -F -m 1024 {flags} >/dev/null 2>&1 & listening 18515
{boost} {tool} -d rxa -F -m 1024 {flags} 198.51.100.1 >{name}.txt
wait
"""


def output(*words):
    return subprocess.run(words, capture_output=True, check=True, text=True).stdout


def on_simulator(build):
    print("| Path | Alone, Gb/s | Boosted, Gb/s | Of the link | Lanes |")
    print(output(os.path.join(build, "tests", "stripe_figures"), "simulated"), end="")


def fragments_on_null_device(build):
    print("| Gb/s | Million fragments a second | Of one core |")
    print(output(os.path.join(build, "tests", "stripe_figures"), "null"), end="")


def cost_on_null_device(build):
    """A QP that was never connected is passed by, as one on a short link is. Any other is tracked."""
    print("| Posted through | Alone, ns | Passed by, ns | Tracked, ns |")
    with tempfile.TemporaryDirectory() as folder:
        key = pathlib.Path(folder, "key")
        key.write_text("a key for a benchmark\n")
        boost = [os.path.join(build, "longhaul"), "boost", "--key-file", str(key), "--"]
        for mode, name in (("post", "ibv_post_send"), ("wr", "ibv_wr_*")):
            program = [os.path.join(build, "tests", "null_traffic"), mode, "60", "30000"]
            forms = [program, boost + program, boost + program + ["connected"]]
            times = map(min, timing.take_turns(5, lambda *words: float(output(*words)), forms))
            print(f"| {name} |", " | ".join(f"{time:.1f}" for time in times), "|")


def perftest_megabits(folder, name):
    text = pathlib.Path(folder, f"{name}.txt").read_text()
    size, *_, mebibytes, millions = map(float, re.search(r"^ *\d+\s+\d+\s.*", text, re.M)[0].split())
    # Whichever column has more digits.
    return 8 * (millions * size if millions * 1e6 > mebibytes * 100 else mebibytes * 2**20 / 1e6)


def run_perftest(build, points, folder, more=""):
    """A point is a round trip and a rate, a tool, its flags alone, and its flags when boosted."""
    script = ""
    for number, (link, tool, alone, boosted) in enumerate(points):
        script += f"wan {link}\n" + PERFTEST.format(boost="", tool=tool, flags=alone, name=f"alone{number}")
        script += PERFTEST.format(boost=BOOST, tool=tool, flags=boosted or alone, name=f"boosted{number}")
    lab.run(build, script + more, folder, "--no-server", "--time-limit", "3000")
    print("| Link | Program | Alone, Mb/s | Boosted, Mb/s | Ratio |")
    for number, (link, tool, alone, boosted) in enumerate(points):
        before, after = (perftest_megabits(folder, f"{form}{number}") for form in ("alone", "boosted"))
        print(f"| {link} | {tool} {boosted or alone} | {before:.4g} | {after:.4g} | {after / before:.3f} |")


def gain_in_lab(build):
    """The runs alone are shorter, since they are so slow. perftest's figure includes the start."""
    link, notices = "--rtt 100ms --rate 100M", ("send", "flag", "immediate")
    points = [(link, "ib_write_bw", "-q 1 -s 4M -n 5", "-q 1 -s 4M -n 32"),
              (link, "ib_read_bw", "-e -s 64K -o 1 -n 40", "-e -s 64K -o 1 -n 2500")]
    program = os.path.abspath(os.path.join(build, "tests", "boosted_traffic"))
    streams = "".join(f"{program} stream {notice} 4 >alone-{notice}\n"
                      f"{BOOST} {program} stream {notice} 32 >boosted-{notice}\n" for notice in notices)
    with tempfile.TemporaryDirectory() as folder:
        run_perftest(build, points, folder, streams)
        print("| 1 MiB WRITEs, each with | Alone, Mb/s | Boosted, Mb/s | Steady after, s |")
        for notice in notices:
            alone, boosted = (json.loads(pathlib.Path(folder, f"{form}-{notice}").read_text())
                              for form in ("alone", "boosted"))
            print(f"| {notice} | {alone['goodput_bps'] / 1e6:.1f} | {boosted['goodput_bps'] / 1e6:.1f} "
                  f"| {boosted['steady_from_s']:.2f} |")


def harm_in_lab(build):
    points = [("--rtt 0ms", "ib_write_bw", "-s 64 -n 20000", None),
              ("--rtt 0ms", "ib_write_bw", "-s 1M -n 20", None),
              ("--rtt 0ms", "ib_read_bw", "-s 64 -t 1 -n 20000", None),
              ("--rtt 2ms --rate 100M", "ib_read_bw", "-e -s 1M -n 20", None),
              ("--rtt 10ms --rate 100M", "ib_write_bw", "-s 64 -n 5000", None),
              ("--rtt 10ms --rate 100M", "ib_read_bw", "-e -s 64 -t 1 -n 50", None)]
    program = os.path.abspath(os.path.join(build, "tests", "boosted_traffic"))
    with tempfile.TemporaryDirectory() as folder:
        run_perftest(build, points, folder, f"{program} case idle >alone; {BOOST} {program} case idle >boosted")
        print("Processor seconds in 10 idle ones, after a large WRITE:",
              *(f"{form} {pathlib.Path(folder, form).read_text().strip()}" for form in ("alone", "boosted")))


def main(build, *chosen):
    parts = {"simulated": on_simulator, "null": fragments_on_null_device, "cost": cost_on_null_device,
             "lab": gain_in_lab, "harm": harm_in_lab}
    for name, part in parts.items():
        if not chosen or name in chosen:
            part(build)


if __name__ == "__main__":
    main(*sys.argv[1:])

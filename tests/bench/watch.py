"""What `watch --` costs a program, beside the same program alone: watch.py BUILD_FOLDER [null|lab]

On the null device it is the time for each request. Other work on the machine only ever adds to that, so the quickest of
many short runs counts. In the lab it is perftest's rate of 64-byte messages, by a clock that counts instructions.
"""
import os
import pathlib
import re
import subprocess
import sys
import tempfile

import _lab as lab
import _timing as timing

PERFTEST = """
ib_write_bw -d rxb -F -s 64 -n 10000 -Q {signal_every} >/dev/null & listening 18515
{watch} ib_write_bw -d rxa -F -s 64 -n 10000 -Q {signal_every} 198.51.100.1 >{name}-{signal_every}.txt
wait
"""


def request_ns(*words):
    return float(subprocess.run(words, capture_output=True, check=True).stdout)


def on_null_device(build):
    print("| Posted through | Alone, ns | Watched, ns | Cost, ns |")
    watch = [os.path.join(build, "longhaul"), "watch", "--"]
    for mode, name in (("post", "ibv_post_send"), ("wr", "ibv_wr_*")):
        program = [os.path.join(build, "tests", "null_traffic"), mode, "60", "30000"]
        alone, watched = map(min, timing.take_turns(10, request_ns, [program, watch + program]))
        print(f"| {name} | {alone:.1f} | {watched:.1f} | {watched - alone:.1f} |")


def in_lab(build):
    forms = {"alone": "", "watched": "longhaul watch --output /dev/null --"}
    script = "".join(PERFTEST.format(name=name, watch=watch, signal_every=signal_every)
                     for signal_every in (100, 1) for name, watch in forms.items())
    with tempfile.TemporaryDirectory() as folder:
        lab.run(build, script, folder, "--rtt", "0ms", "--no-server")
        print("| Signalled | Alone, messages/s | Watched, messages/s | Cost |")
        for signal_every in (100, 1):
            texts = (pathlib.Path(folder, f"{name}-{signal_every}.txt").read_text() for name in forms)
            alone, watched = (1e6 * float(re.search(r"^ *64\s.*", text, re.M)[0].split()[-1]) for text in texts)
            print(f"| 1 in {signal_every} | {alone:.0f} | {watched:.0f} | {1 - watched / alone:.2%} |")


def main(build, *chosen):
    for name, part in (("null", on_null_device), ("lab", in_lab)):
        if not chosen or name in chosen:
            part(build)


if __name__ == "__main__":
    main(*sys.argv[1:])

#!/usr/bin/python3
"""Times `longhaul analyze` beside libpcap's bare read loop, tshark and the decompressors, and measures its memory."""
import argparse
import json
import os
import pathlib
import subprocess
import sys
import tempfile

import _timing as timing

QPS = 48
MANY_FLOWS = (100_000, 32, 100)  # QPs, window, and round trip in ms
TSHARK_PACKETS = 100_000
TSHARK_FIELDS = ["frame.time_epoch", "infiniband.bth.opcode", "infiniband.bth.destqp", "infiniband.bth.psn"]


class Bench:
    def __init__(self, build, folder, packets, rounds):
        self.build, self.folder, self.packets, self.rounds = build, folder, packets, rounds

    def generator(self, packets, *shape):
        return [self.build / "tests" / "make-big-capture", str(packets), *map(str, shape)]

    def analyzer(self, *words):
        return [self.build / "longhaul", "analyze", "--json", *words]

    def save(self, name, command):
        with open(self.folder / name, "wb") as out:
            subprocess.run(command, stdout=out, check=True)
            os.fsync(out.fileno())  # so that no writing goes on behind the timed runs
        return self.folder / name

    def run(self, command, name="output", stdin=None):
        return timing.run(command, self.folder / name, stdin)

    def race(self, *commands):
        """The fastest run of each."""
        entrants = [(command, f"output{number}") for number, command in enumerate(commands)]
        return [min(runs, key=lambda run: run.seconds) for runs in timing.take_turns(self.rounds, self.run, entrants)]

    def piped(self, packets):
        with subprocess.Popen(self.generator(packets, QPS), stdout=subprocess.PIPE) as generator:
            run = self.run(self.analyzer("-"), stdin=generator.stdout)
        check(run, packets)
        return run


def check(run, packets, window=512):
    """A time counts only if the analysis was whole and right."""
    result = json.loads(run.output.read_text())
    if result["capture"]["rdma_packets"] < packets or result["flows"][0]["window_packets"] not in (window, None):
        sys.exit(f"the analysis is wrong: {result['capture']}, {result['flows'][0]}")
    return result


def show_time(name, run, packets):
    each_ns = run.seconds / packets * 1e9
    print(f"{name:<46}{run.seconds:7.3f} s {run.cpu_seconds:7.3f} s of CPU {each_ns:8.1f} ns a packet")


def show_target(name, value, most=None, least=None):
    target, met = (f"at most {most:.3g}", value <= most) if most else (f"at least {least:.3g}", value >= least)
    print(f"  {name:<44}{value:7.4g}   target: {target}, {'met' if met else 'MISSED'}", flush=True)


def against_libpcap(bench, big):
    peer, ours, alone = bench.race([bench.build / "tests" / "bare-read", big], bench.analyzer(big),
                                   bench.analyzer("--threads", "1", big))
    result = check(ours, bench.packets)
    if result["limit"] != "nic-window" or result["flows"] != check(alone, bench.packets)["flows"]:
        sys.exit("the verdict is wrong, or depends on the number of threads")
    show_time("libpcap, reading only", peer, bench.packets)
    show_time("longhaul", ours, bench.packets)
    show_target("time / libpcap's", ours.seconds / peer.seconds, most=1 / 3)
    show_time("longhaul --threads 1", alone, bench.packets)
    show_target("time / libpcap's", alone.seconds / peer.seconds, most=1)
    return ours


def against_tshark(bench, big, ours):
    def tshark(packets):
        return ["tshark", "-n", "-r", big, "-c", str(packets), "-T", "fields", *(f"-e{f}" for f in TSHARK_FIELDS)]

    packets = min(TSHARK_PACKETS, bench.packets)
    idle, peer = bench.run(tshark(1)), bench.run(tshark(packets))
    peer.seconds -= idle.seconds
    peer.cpu_seconds -= idle.cpu_seconds
    show_time(f"tshark on {packets:,} packets, less its start", peer, packets)
    show_target("longhaul's speed / tshark's", peer.seconds / packets / (ours.seconds / bench.packets), least=200)


def many_flows(bench, big):
    many = bench.save("many.pcap", bench.generator(bench.packets, *MANY_FLOWS))
    few, ours = bench.race(bench.analyzer(big), bench.analyzer(many))
    check(ours, bench.packets, window=MANY_FLOWS[1])
    show_time(f"longhaul, {MANY_FLOWS[0]:,} flows, {ours.peak_mib:.0f} MiB", ours, bench.packets)
    show_target(f"time / that for {QPS} flows", ours.seconds / few.seconds, most=3)
    many.unlink()


def interleaved(bench):
    turns = bench.save("turns.pcap", [bench.build / "tests" / "make-odd-capture", "interleaved", str(bench.packets)])
    peer, ours = bench.race([bench.build / "tests" / "bare-read", turns], bench.analyzer(turns))
    check(ours, bench.packets, window=512 + 32)  # what an ACK leaves in flight, and what is sent until the next
    show_time("libpcap, QPs that take turns packet by packet", peer, bench.packets)
    show_time("longhaul on the same", ours, bench.packets)
    show_target("time / libpcap's", ours.seconds / peer.seconds, most=1)
    turns.unlink()


def compressed(bench, big, program):
    packed = bench.save("packed", [program, "-1" if program == "gzip" else "-3", "-c", big])
    peer, ours = bench.race([program, "-t", packed], bench.analyzer(packed))
    check(ours, bench.packets)
    show_time(f"{program} -t, decompressing only", peer, bench.packets)
    show_time(f"longhaul on the {program} file", ours, bench.packets)
    show_target(f"time / {program}'s", ours.seconds / peer.seconds, most=1.2)


def memory(bench):
    small, large = bench.piped(bench.packets), bench.piped(10 * bench.packets)
    print("longhaul through a pipe")
    show_target(f"peak MiB at {bench.packets:,} packets", small.peak_mib, most=64)
    show_target(f"peak MiB at {10 * bench.packets:,} packets", large.peak_mib, most=64)
    show_target("their ratio", large.peak_mib / small.peak_mib, most=1.1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="an optimised build with tests, such as build-strict")
    parser.add_argument("--packets", type=int, default=10_000_000, help="each takes about 220 bytes in $TMPDIR")
    parser.add_argument("--rounds", type=int, default=15, help="runs of each program, of which the fastest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build.resolve(), pathlib.Path(folder), options.packets, options.rounds)
        print(f"Analysis of {bench.packets:,} packets on {QPS} QPs, from the page cache")
        memory(bench)  # first, while this script is small
        big = bench.save("big.pcap", bench.generator(bench.packets, QPS))
        against_tshark(bench, big, against_libpcap(bench, big))
        for program in ("zstd", "gzip"):
            compressed(bench, big, program)
        many_flows(bench, big)
        interleaved(bench)


if __name__ == "__main__":
    main()

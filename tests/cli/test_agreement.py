"""On one simulated path and workload, no two commands contradict each other, or the path's round trip and window."""
import json
import random
import re
import unittest

import harness

# READs that a window lets go in the midst of other data, a slow link beyond the tap, and QPs that take turns.
HARD = [
    ("rate=1G,rtt=10ms,mtu=4096,window=128", "--op read -s 256K -t 16"),
    ("rate=1G,rtt=10ms,mtu=4096,window=256,port=10G,queue=64M", "--op read -s 100K -t 128"),
    ("rate=1G,rtt=5ms,mtu=1024,window=320", "--op read -s 100K -t 16"),
    ("rate=1G,rtt=5ms,mtu=4096,window=512,port=10G,queue=64M,tap=server", "--op read -s 100K -t 16 -q 2"),
    ("rate=1G,rtt=2ms,mtu=1024,window=256,tap=middle", "-s 100K -t 2"),
    ("rate=1G,rtt=5ms,mtu=1024,window=128,port=10G,queue=64M,tap=middle", "-s 64K -t 128 -q 4"),
    ("rate=2500M,rtt=2ms,mtu=1024,window=256,tap=middle", "-s 64K -t 16 -q 2"),
    ("rate=2500M,rtt=5ms,mtu=4096,window=100", "--op send -s 1M -t 1 -q 4"),
    # Large messages that queue up by themselves before a link that is not full, and a run of four messages.
    ("rate=1G,rtt=10ms,mtu=4096,window=512,port=10G,queue=64M", "-s 1M -t 2"),
    ("rate=2500M,rtt=2ms,mtu=4096,window=320,port=10G,queue=64M", "--op send -s 3M -t 2 -q 2"),
]


def drawn(seed):
    pick = random.Random(seed).choice
    return (f"rate={pick(['1G', '2500M'])},rtt={pick([2, 5, 10])}ms,mtu={pick([1024, 4096])},"
            f"tap={pick(['client', 'middle', 'server'])},window={pick([100, 128, 320, 512])}"
            + pick(["", ",port=10G,queue=64M"]),
            f"--op {pick(['write', 'read', 'send'])} -s {pick(['16K', '64K', '100K', '1M', '3M'])} "
            f"-t {pick([2, 5, 16, 100])} -q {pick([1, 1, 2, 4])}")


def as_perftest(run):
    """What perftest prints for a long run at the same rate."""
    settings, gbps = run["settings"], run["goodput_bps"] / 1e9
    title = {"write": "RDMA_Write", "read": "RDMA_Read", "send": "Send"}[settings["op"]]
    reads = f" Outstand reads  : {settings['read_depth']}\n" if settings["op"] == "read" else ""
    return (f" {title} BW Test\n Number of qps   : {settings['qps']}\t\tTransport type : IB\n"
            f" Connection type : RC\n TX depth        : {settings['depth']}\n CQ Moderation   : 1\n"
            f" Mtu             : {settings['mtu']}[B]\n Link type       : Ethernet\n{reads}"
            " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
            f" {settings['size_bytes']}  100000  0.00  {gbps:.6f}  {125 * gbps / settings['size_bytes']:.6f}\n")


class Agreement(harness.Case):
    def check(self, path, workload):
        rtt_ns, window = 1e6 * int(re.search(r"rtt=(\d+)", path)[1]), int(re.search(r"window=(\d+)", path)[1])
        capture = self.scratch() / "run.pcap"
        words = [f"sim:{path}", *workload.split(), "-D", f"{30 * rtt_ns:.0f}ns"]
        runs = [json.loads(self.text("bw", *words, *more, "--json")) for more in ([], ["--capture", capture])]
        analysis = self.json("analyze", capture)
        explained = self.json("explain", "--rtt", f"{rtt_ns:.0f}ns", "--rate", re.search(r"rate=(\w+)", path)[1],
                              stdin=as_perftest(runs[0]).encode())
        self.expect(explained, {"best.goodput_bps": harness.near(runs[0]["goodput_bps"], 0.001)})
        words += ["-q", runs[0]["settings"]["qps"], "-o", 16]  # sweep and tune would change what is not given
        tuned = self.json("tune", *words)
        results = [*runs, analysis, explained, self.json("sweep", *words), tuned]
        sure = {result["limit"] for result in results if result["confidence"] == "high"}
        self.assertLessEqual(len(sure), 1, [(result["command"], result["limit"]) for result in results])
        for run in [*runs, tuned]:
            self.assertAlmostEqual(run["window_packets"] or window, window, delta=0.07 * window)
        group = analysis["groups"][0]
        self.assertTrue(group["rtt_range_ns"]["low"] <= rtt_ns <= (group["rtt_range_ns"]["high"] or rtt_ns), group)
        self.assertAlmostEqual(group["rtt_ns"] or rtt_ns, rtt_ns, delta=0.15 * rtt_ns)
        return len(sure)

    def test_every_command_on_one_path(self):
        cases, settled = HARD + [drawn(seed) for seed in range(40)], 0
        for case in cases:
            with self.subTest(case):
                settled += self.check(*case)
        self.assertGreater(settled, 0.8 * len(cases))


if __name__ == "__main__":
    unittest.main()

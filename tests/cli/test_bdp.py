"""longhaul bdp, against hand arithmetic and perftest's measurements."""
import itertools
import shlex
import unittest

import harness
from harness import finding, near

STALLED = "--rate 40G --rtt 5ms --mtu 1024 --window 512"
SOFT_ROCE = "--rate 10G --rtt 50ms --window 129 --ack-every 66"

CASES = [
    (STALLED, {"bdp_bytes": 25000000, "given.limit": "nic-window", "given.goodput_bps": near(0.839e9, 0.005),
               "recommended.qps": 45, "recommended.mtu": 1024, "needs.window_packets": near(22600, 0.01)}),
    (STALLED + " -t 1024 -q 16", {"given.goodput_bps": near(13.4e9, 0.005)}),
    ("--rate 100G --rtt 1us", {"line_goodput_bps": near(98.01e9, 1e-4), "given.limit": "link",
                               "recommended.ack_timeout": 16, "ways": []}),
    ("--rate 10G --rtt 150ms", {"given.limit": "send-queue", "recommended.depth": 4096, "recommended.ack_timeout": 18}),
    ("--rate 40G --rtt 5ms --op read", {"given.limit": "read-depth", "given.goodput_bps": near(1.678e9, 0.005)}),
    ("--rate 40G --rtt 5ms -t 1024 --max-requests 128", {"given.limit": "send-queue", "ceilings.2.role": "binds",
                                                         "given.goodput_bps": near(13.4e9, 0.005)}),
    ("--rate EDR --distance 1000km", {"bdp_bytes": 122500000, "path.framing": "infiniband",
                                      "needs.link_credits": 1914063, "needs.pfc_headroom_bytes": None}),
    ("--rate EDR,HDR --rtt 1ms", {"points.1.path.framing": "infiniband"}),
    ("--rate EDR,100G --rtt 1ms", {"points.1.path.framing": "roce2"}),
    ("--rate 100G --distance 100km", {"needs.pfc_headroom_bytes": near(12.26e6, 0.001)}),
    # What perftest measured over Soft-RoCE. Window / RTT would give 21.1 Mb/s for all three.
    (SOFT_ROCE + " -m 1024 -s 64K", {"given.goodput_bps": near(20.13e6, 0.08)}),
    (SOFT_ROCE + " -m 1024 -s 256K", {"given.goodput_bps": near(13.67e6, 0.08)}),
    (SOFT_ROCE + " -m 1024 -s 1M", {"given.goodput_bps": near(10.99e6, 0.08)}),
]

REFUSALS = [
    ("--rtt 5ms", "needs --rate"),
    ("--rate 40G", "--rtt or --distance"),
    ("--rate 40G --rtt 5ms --distance 9km", "both"),
    ("--rate 40G --rtt 5", r"--rtt: '5' needs a unit\n.*5ms"),
    ("--rate -1G --rtt 5ms", "--rate.*negative"),
    ("--rate 1G --rtt 1s -m 1500", "1500 is not an RDMA MTU"),
]


class Bdp(harness.Case):
    def bdp(self, line):
        return self.json("bdp", *line.split())

    def test_predictions(self):
        for line, values in CASES:
            with self.subTest(line):
                self.expect(self.bdp(line), values)

    def test_refusals(self):
        for line, message in REFUSALS:
            with self.subTest(line):
                self.refused("bdp", *line.split(), status=2, says=message)

    def test_the_first_five_lines_say_what_is_wrong_and_what_to_set(self):
        top = " ".join(self.text("bdp", *STALLED.split()).splitlines()[:5])
        self.assertRegex(top, "window is the limit.*512 packets.*45 QPs")

    def test_the_suggested_line_fills_the_simulated_link(self):
        longhaul, perftest, note = finding(self.bdp(STALLED), "nic-window")["remedies"][0]["lines"]
        self.assertRegex(note, "^# add -d and -x")
        self.assertRegex(perftest, "^ib_write_bw -q 45 .*-m 1024 -u 16 ")
        words = shlex.split(longhaul.replace("HOST", "sim:rate=40G,rtt=5ms,window=512"))
        self.expect(self.json(*words[1:], "--time", "100ms"), {"goodput_bps": near(37.03e9, 0.02)})

    def test_side_findings(self):
        self.expect(self.bdp(STALLED + " --loss 1e-6"), has=["larger-mtu", "loss"], lacks=["link-credits"])
        self.expect(self.bdp("--rate EDR --distance 10km"), has=["link-credits"], lacks=["larger-mtu", "loss"])

    def test_lists_give_every_combination_in_order(self):
        points = self.bdp("--rate 40G --rtt 1ms,10ms -q 1..5")["points"]
        self.assertEqual([(p["path"]["rtt_ns"], p["given"]["qps"]) for p in points],
                         list(itertools.product([10**6, 10**7], [1, 2, 4, 5])))

    def test_the_corners_of_the_limits_give_a_rate_within_the_links(self):
        corners = "--rate 1b/s,10T --rtt 1ns,10s -m 256,4096 --window 1,8388608 --loss 0,50% -s 1,2G -t 1,1048576"
        for op in ("write", "read"):
            for point in self.bdp(f"{corners} -q 1,16384 --op {op} --ack-every 1")["points"]:
                self.assertLessEqual(point["given"]["goodput_bps"], point["line_goodput_bps"] + 1)


if __name__ == "__main__":
    unittest.main()

"""longhaul bdp, against hand arithmetic and perftest's measurements."""
import itertools
import shlex
import unittest

import harness
from harness import finding, near

STALLED = "--rate 40G --rtt 5ms --mtu 1024 --window 512"
SOFT_ROCE = "--rate 10G --rtt 50ms --window 129 --ack-every 66"
LOSSY = "--rate 100M --rtt 50ms --mtu 1024 --window 512 --ack-every 66 --loss 0.1%"
SHALLOW = "--rate 1G --rtt 20ms --mtu 1024 --window 320 --port-rate 10G --queue 128K"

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
    # Soft-RoCE resends a lone message once per ACK timeout. The lab gave 76 Mb/s for these, and 86 at a depth of 2.
    (LOSSY + " -q 11 -t 1 -u 16", {"given.goodput_bps": near(76e6, 0.1), "recommended.depth": 2}),
    (LOSSY + " -q 6 -t 2 -u 16", {"given.goodput_bps": near(86e6, 0.05)}),
    # Resends take a paced sender past the link's rate, so its queue fills. Simulated, it gets 250 to 260 Mb/s.
    ("--rate 402M --rtt 7827us -m 512 --framing infiniband-grh --port 635M --queue 747K --loss 0.062% -s 2K -t 59 -q 8 "
     "--recovery soft-roce --rate-limit 342M", {"given.goodput_bps": near(255e6, 0.25), "given.fills_link": False}),
    (STALLED, {"given.goodput_range_bps.low": near(0.839e9, 0.005), "given.may_fail": False}),
    # One loss: 4.096 us x 2^20 and a round trip, in which the QP would have delivered 0.839 Gb/s.
    (STALLED + " -u 20", {"given.ack_timeout": 20, "recommended.ack_timeout": 16, "loss_cost.with_nak_ns": 5000000,
                          "loss_cost.with_timeout_ns": 4299967296, "loss_cost.with_timeout_bytes": near(450e6, 0.01)}),
    ("--rate 1G --rtt 100ms -u 12", {"given.limit": "early-resend", "given.may_fail": True}),
    ("--rate 10G --rtt 1ms --other 4G -t 16", {"given.goodput_bps": near(0.6 * 9.801e9, 0.001), "given.limit": "link"}),
    ("--rate 10G --rtt 1ms --pause 25%", {"given.goodput_bps": near(0.75 * 9.801e9, 0.001), "given.limit": "pause"}),
    ("--rate 10G --rtt 1ms --rate-limit 2G", {"given.goodput_bps": near(2e9, 0.001), "given.limit": "sender"}),
    ("--rate 10G --rtt 5ms --op send --rnr 5%", {"given.limit": "receiver-not-ready"}),
    ("--rate 1G --rtt 5ms --port-rate 4G --queue 4M --ecn 64K", {"given.limit": "congestion"}),
    ("--rate 1G --rtt 5ms --port-rate 4G --queue 4M --pfc 64K", {"given.limit": "link"}),
    # 8 x 320 packets of 1106 bytes, of which a port ten times as fast leaves nine tenths in the queue.
    (SHALLOW + " -q 8", {"given.limit": "loss", "given.peak_queue_bytes": near(2548800, 0.001),
                         "recommended.rate_limit_bps": None}),
    (STALLED + " --hosts 4", {"given.goodput_bps": near(4 * 0.839e9, 0.005), "recommended.fills_link": True}),
    # Four ports of 10 Gb/s cannot fill the link.
    ("--rate 100G --rtt 1ms --hosts 4 --port-rate 10G", {"given.goodput_bps": near(39.2e9, 0.001)}),
    # Reno's window at 1% loss is 12.2 packets.
    ("--rate 10G --rtt 10ms --framing iwarp --loss 1%", {"given.goodput_bps": near(40.1e6, 0.01)}),
]

REFUSALS = [
    ("--rtt 5ms", "needs --rate"),
    ("--rate 40G", "--rtt or --distance"),
    ("--rate 40G --rtt 5ms --distance 9km", "both"),
    ("--rate 40G --rtt 5", r"--rtt: '5' needs a unit\n.*5ms"),
    ("--rate -1G --rtt 5ms", "--rate.*negative"),
    ("--rate 1G --rtt 1s -m 1500", "1500 is not an RDMA MTU"),
    ("--rate 40G --rtt 5ms --port-rate 10G", "port is slower than rate"),
    ("--rate 40G,1G --rtt 5ms --other 2G", "other is not below rate"),
]


class Bdp(harness.Case):
    def bdp(self, line):
        return self.json("bdp", *line.split())

    def test_boost_is_offered_where_it_would_stripe_with_the_rate_that_the_backlog_allows(self):
        def promised(words):
            result = self.json("bdp", *f"--rate 40G --mtu 1024 --window 512 {words}".split())
            remedies = result["findings"][0]["remedies"]
            return [remedy["goodput_bps"] for remedy in remedies if "boost" in remedy["summary"]]

        self.assertAlmostEqual(promised("--rtt 5ms -s 100M -t 32")[0], 40e9 * 1024 / 1106, delta=0.1e9)
        self.assertAlmostEqual(promised("--rtt 5ms -s 64K -t 128")[0], 128 * 65536 * 8 / 10e-3, delta=0.1e9)
        for words in ("--rtt 5ms --op send", "--rtt 5ms -s 4K -t 4096", "--rtt 5ms -t 12", "--rtt 300us"):
            self.assertEqual(promised(words), [], words)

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

    def test_an_ack_timeout_below_the_round_trip_is_a_warning_even_where_the_link_has_room_for_the_resends(self):
        self.expect(self.bdp("--rate 100G --distance 300km -u 8"), {"given.limit": "send-queue"}, has=["early-resend"])
        self.expect(self.bdp("--rate 100G --distance 300km -u 10"), {}, lacks=["early-resend"])

    def test_with_loss_it_recommends_about_one_bdp_in_flight(self):
        result = self.bdp(LOSSY)
        self.expect(result, {"recommended.in_flight_bytes": near(result["bdp_bytes"], 0.25)})
        self.assertGreater(result["recommended"]["goodput_bps"], 0.9 * result["line_goodput_bps"])

    def test_a_queue_that_outlasts_the_timeout_of_a_lossy_run_is_foreseen_and_cured(self):
        """The lab gave 40 Mb/s for these."""
        low, high = self.bdp(LOSSY + " -q 11")["given"]["goodput_range_bps"].values()
        self.assertTrue(low < 40e6 < high)
        result = self.bdp(LOSSY + " -q 11 --port-rate 1G --queue 100M")
        self.expect(result, {"given.goodput_bps": near(40e6, 0.2), "given.limit": "early-resend"})
        remedy = finding(result, "early-resend")["remedies"][0]
        path = "sim:rate=100M,rtt=50ms,mtu=1024,window=512,ack-every=66,loss=0.1%,port=1G,queue=100M"
        words = shlex.split(remedy["lines"][0].replace("HOST", path))
        self.expect(self.json(*words[1:]), {"goodput_bps": near(remedy["goodput_bps"], 0.1)})

    def test_a_collapse_has_a_range_and_a_remedy_that_holds(self):
        result = self.bdp(SHALLOW + " -q 8")
        given, verdict = result["given"], finding(result, "loss")
        self.assertIn("collapses", verdict["summary"])
        self.assertLess(given["goodput_range_bps"]["low"], given["goodput_bps"])
        self.assertLess(given["goodput_bps"], given["goodput_range_bps"]["high"])
        self.expect(result, has=["unsteady"])
        remedy = verdict["remedies"][0]
        line = remedy["lines"][0].replace("HOST", "sim:rate=1G,rtt=20ms,mtu=1024,window=320,port=10G,queue=128K")
        self.assertGreater(remedy["goodput_bps"], 0.95 * result["line_goodput_bps"])
        self.expect(self.json(*shlex.split(line)[1:], "-D", "3s"), {"goodput_bps": near(remedy["goodput_bps"], 0.05)})

    def test_advice_says_how_many_hosts_it_is_for(self):
        self.assertIn("one pair", finding(self.bdp(STALLED), "hosts")["summary"])
        for command in ("bw", "tune", "sweep"):
            self.assertIn("one pair", finding(self.json(command, "sim:rate=1G,rtt=5ms,window=64"), "hosts")["summary"])
        capture = self.scratch() / "run.pcap"
        self.text("bw", "sim:rate=1G,rtt=5ms,window=64", "--capture", capture)
        self.expect(self.json("analyze", capture), {}, has=["hosts"])
        pasted = harness.DATA / "perftest" / "write-bw-send-queue.txt"
        self.expect(self.json("explain", pasted, "--rtt", "100ms", "--rate", "100M"), {}, has=["hosts"])
        self.expect(self.json("bw", "sim:rate=1G,rtt=1ms"), {"limit": "link"}, lacks=["hosts"])
        self.assertIn("each of the 16 hosts", finding(self.bdp(STALLED + " --hosts 16"), "hosts")["summary"])

    def test_hosts_that_each_follow_the_advice_fill_their_shared_link(self):
        result = self.bdp("--rate 400G --rtt 10ms --port-rate 100G --window 512 --hosts 16")
        line = result["findings"][0]["remedies"][0]["lines"][0]
        line = line.replace("--from SENDERS --to RECEIVERS", "sim:rate=400G,rtt=10ms,port=100G,window=512,hosts=16")
        self.expect(self.json(*shlex.split(line)[1:]), {"goodput_bps": near(392e9, 0.02), "loss_fraction": 0})

    def test_each_application_keeps_to_its_hosts_share(self):
        for app in ("nccl", "ucx", "lustre", "nvmeof", "nfs"):
            with self.subTest(app):
                result = self.bdp(f"--rate 400G --rtt 10ms --window 512 --hosts 8 --for {app}")
                self.assertRegex(result["findings"][0]["remedies"][0]["summary"], "within the .* holds for each host")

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

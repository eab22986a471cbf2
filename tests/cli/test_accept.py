"""accept on simulated links: a healthy one passes, and each fault fails the check that is meant for it."""
import json
import signal
import subprocess
import unittest

import harness
from harness import near

LINK = "sim:rate=10G,rtt=5ms,window=512"
MESH = "sim:rate=10G,port=5G,rtt=2ms,window=128,hosts=4"
LINE_BPS = 10e9 * 65536 / (65536 + 16 * 82 + 16)
RATES = {"rate-forward", "rate-reverse", "rate-both", "soak"}


class Case(harness.Case):
    def accept(self, *words, fails=()):
        result = self.json("accept", *words, status=3 if fails else 0)
        self.checks = {check["id"]: check for check in result["checks"]}
        self.assertEqual({name for name, check in self.checks.items() if check["passed"] is False}, set(fails), words)
        self.assertEqual(result["passed"], not fails)
        return result


class OnePair(Case):
    def test_a_healthy_link_passes_with_the_tuned_rate_each_way(self):
        result = self.accept(LINK, "--rate", "10G", "--max-rtt", "6ms", "--max-loss", "0", "--soak", "1")
        self.expect(self.checks, {**{f"{name}.measured_bps": near(LINE_BPS, 0.01) for name in RATES},
                                  "soak.required_bps": near(0.9 * LINE_BPS, 1e-6), "hosts.passed": None,
                                  "rtt.measured_ns": near(5e6, 0.001), "rtt.passed": True, "loss.measured_fraction": 0})
        self.expect(result, {"simulated": True, "runs.0.qps": (3, 4), "runs.3.elapsed_ns": near(1e9, 0.01),
                             "network.pfc_headroom_bytes": near(10e9 / 8 * 0.005, 0.02)})

    def test_without_a_rate_the_verdict_says_what_the_link_was_held_to(self):
        self.assertIn("judged against its own measured 10 Gb/s", self.accept(LINK + ",port=40G")["summary"])
        self.assertIsNone(self.checks["rtt"]["passed"])
        self.assertIn("against the rate limit of 1 Gb/s", self.accept(LINK, "--rate-limit", "1G")["summary"])

    def test_the_tests_own_bursts_are_not_blamed_on_the_link(self):
        for path in ("rate=10G,port=100G,rtt=20ms,window=512", "rate=10G,port=100G,rtt=5ms,queue=256K",
                     "rate=10G,port=25G,rtt=5ms,ecn=1M", "rate=1M,rtt=5ms", "rate=1G,rtt=1s,window=512"):
            self.accept(f"sim:{path}", "--rate", path[5:path.index(",")], "--max-loss", "0")

    def test_each_fault_fails_its_own_check(self):
        for fault, words, fails in [
            ("", ["--rate", "40G"], RATES),
            ("", ["--min-rate", "9.9G"], RATES),
            ("", ["--rate", "10G", "--rate-limit", "1G"], RATES),
            (",pause=30%", [], RATES),
            ("", ["--max-rtt", "4ms"], ["rtt"]),
            ("", ["--max-tail", "4ms"], ["rtt-tail"]),
            (",mtu=1024,port-mtu=4096", [], ["mtu"]),
            (",mtu=1024,port-mtu=4096", ["--min-mtu", "1024"], []),
            (",loss=0.001%", [], ["loss"]),
            (",loss=0.001%", ["--max-loss", "0.01%"], []),
        ]:
            with self.subTest(fault=fault, words=words):
                self.accept(LINK + fault, *words, fails=fails)

    def test_an_outage_during_the_soak_fails_it(self):
        slow = "sim:rate=100M,rtt=5ms,outage-at=40s,outage="
        words = ("--soak", "60", "--max-loss", "1%")
        self.accept(slow + "200ms", *words, fails=["soak-stall"])
        self.accept(slow + "200ms", *words, "--max-stall", "1s")
        result = self.accept(slow + "100s", *words, "--max-stall", "1h", fails=["soak", "soak-dip", "soak-stall"])
        self.assertRegex(harness.finding(result, "run-failed")["summary"], "^Soak: ")

    def test_an_interrupted_test_has_not_passed(self):
        with subprocess.Popen([harness.PROGRAM, "accept", LINK, "--soak", "24h", "--json"], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=harness.environment()) as run:
            next(line for line in run.stderr if line.startswith("Soak:"))
            run.send_signal(signal.SIGINT)
            self.expect(harness.validate(json.load(run.stdout)), {"passed": False, "interrupted": True})
            self.assertEqual(run.wait(), 1)

    def test_the_text_leads_with_the_outcome_and_a_saved_failure_can_be_shown(self):
        saved = self.scratch() / "link.json"
        text = self.text("accept", LINK, "--max-rtt", "4ms", "--save", saved, status=3)
        self.assertRegex(text, r"(?s)^Simulated.*\nFAIL\n.*\n  FAIL +Round trip +at most 4 ms +5 ms\n.*\nFindings\n")
        self.assertEqual(self.text("report", saved), text)

    def test_mistakes(self):
        for words, says in [([], "needs a HOST"), ([LINK, "--min-mtu", "9000"], "--min-mtu: 9000 is not an RDMA MTU"),
                            ([LINK, "--rate", "10G", "--min-rate", "20G"], "no link could pass"),
                            ([MESH, "--flow-label", "1"], "--flow-label is for one pair")]:
            self.refused("accept", *words, status=2, says=says)


class Mesh(Case):
    def test_pairs_pass_together(self):
        result = self.accept(MESH, "--rate", "10G", "--max-rtt", "3ms", "--max-loss", "0", "--soak", "300ms")
        self.expect(self.checks, {**{f"{name}.measured_bps": (0.95 * LINE_BPS, 1.01 * LINE_BPS) for name in RATES},
                                  "pairs.passed": True, "rtt-tail.measured_ns": near(2e6, 0.01)})
        self.assertEqual([pair["limit"] for pair in result["pairs"]], ["link"] * 4)

    def test_the_sum_and_the_loss_are_judged(self):
        self.accept(MESH, "--min-rate", "15G", "--soak", "300ms", fails=RATES)
        self.accept(MESH + ",loss=0.01%", "--min-rate", "5G", "--soak", "300ms", "--max-stall", "1s", fails=["loss"])
        self.expect(self.checks, {"loss.measured_fraction": near(1e-4, 0.6)})


if __name__ == "__main__":
    unittest.main()

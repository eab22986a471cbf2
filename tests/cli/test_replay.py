"""`replay`, on captures of Soft-RoCE from the lab. Expected rates are arithmetic on the capture's own."""
import gzip
import time
import unittest

import harness
from harness import near


def capture(name):
    return harness.DATA / "captures" / f"{name}.pcap.gz"


WINDOW = capture("window-129")  # 50 ms, MTU 1024, messages of 256 KiB; perftest measured 13.7 Mb/s


def steps(result, kind):
    return [step for step in result["steps"] if step["step"] == kind]


class Timeline(harness.Case):
    def test_a_full_window_is_a_burst_and_then_a_wait(self):
        result = self.json("replay", WINDOW)
        self.expect(result, {"observed.goodput_bps": near(13.5e6, 0.1), "steps.0.step": "burst",
                             "steps.0.count_packets": 129, "steps.0.in_flight_packets": 129, "steps.1.step": "wait",
                             "steps.1.length_ns": near(50e6, 0.1)})
        starts = [step["start_ns"] for step in result["steps"]]
        self.assertEqual(starts, sorted(starts))
        self.assertNotIn("simulated", result)

    def test_folding_loses_no_packet(self):
        folded, whole = self.json("replay", WINDOW), self.json("replay", WINDOW, "--every-ack")
        self.assertLess(len(folded["steps"]), len(whole["steps"]))
        for kind in ("burst", "ack"):
            self.assertEqual(*(sum(step["count_packets"] for step in steps(each, kind)) for each in (folded, whole)))

    def test_resends_and_stalls_are_steps(self):
        resends = steps(self.json("replay", capture("timeout-short")), "resend")
        self.assertEqual(sum(step["count_packets"] for step in resends), 768)
        self.assertTrue(steps(self.json("replay", capture("loss")), "nak"))
        self.expect(steps(self.json("replay", capture("outage")), "stall")[0], {"length_ns": (250e6, 310e6)})

    def test_a_span_and_a_flow_narrow_it(self):
        result = self.json("replay", capture("four-qps"), "--flow", "3", "--from", "100ms", "--to", "200ms")
        self.assertEqual(result["flow"], 3)
        self.assertTrue(result["steps"])
        for step in result["steps"]:
            self.assertTrue(step["start_ns"] <= 200e6 and step["start_ns"] + step["length_ns"] >= 100e6, step)

    def test_an_empty_span_says_so(self):
        self.assertIn("sent nothing", self.json("replay", WINDOW, "--from", "50us", "--to", "100us")["summary"])

    def test_a_saved_timeline_shows_as_many_steps_as_it_did(self):
        saved = self.scratch() / "steps.json"
        self.assertEqual(self.text("replay", WINDOW, "--steps", "55", "--save", saved), self.text("report", saved))

    def test_steps_bounds_the_list_and_says_so(self):
        result = self.json("replay", WINDOW, "--steps", "3")
        self.assertEqual(len(result["steps"]), 3)
        self.assertIn("--steps", result["summary"])

    def test_a_pipe_gives_what_the_file_does(self):
        piped = self.json("replay", "-", stdin=gzip.decompress(WINDOW.read_bytes()))
        self.assertEqual(piped["steps"], self.json("replay", WINDOW)["steps"])

    def test_speed_keeps_to_the_clock(self):
        span = ("--from", "1.5s", "--to", "1.8s")
        listed = self.json("replay", WINDOW, *span)["steps"]
        began = time.monotonic()
        lines = self.text("replay", WINDOW, *span, "--speed", "0.5").splitlines()
        self.assertGreater(time.monotonic() - began, 2 * (listed[-1]["start_ns"] - listed[0]["start_ns"]) / 1e9)
        self.assertEqual([line.split()[1] for line in lines[2:]], [step["step"] for step in listed])


class WhatIf(harness.Case):
    def test_each_change(self):
        for name, change, factor, limit in [
            ("window-129", "--qps 4", 4, "nic-window"),
            ("window-129", "--depth 1024", 1, "nic-window"),
            ("window-129", "--rtt 100ms", 0.5, "nic-window"),
            ("window-129", "--size 64K", 1.5, "nic-window"),
            ("window-129", "--rate 5M", 0.34, "link"),
            ("window-512", "--window 1024", 2, "nic-window"),
            ("window-512", "--mtu 2048", 2, "nic-window"),
            ("send-queue", "--depth 16", 2, "send-queue"),
            ("read-depth", "--read-depth 8", 2, "read-depth"),
            ("bottleneck", "--qps 4", 1, "link"),
            ("sender-idle", "--qps 4", 1, "sender"),
            ("iwarp", "--qps 4", 4, "tcp-window"),
            ("iwarp", "--rtt 100ms", 0.5, "tcp-window"),
        ]:
            with self.subTest(name=name, change=change):
                result = self.json("replay", capture(name), *change.split())
                self.expect(result, {"predicted.goodput_bps": near(factor * result["observed"]["goodput_bps"], 0.12),
                                     "predicted.limit": limit, "fit.error_fraction": (-0.1, 0.1), "simulated": True},
                            has=["prediction", limit])

    def test_the_text_gives_the_fit_first_and_names_what_it_assumed(self):
        text = " ".join(self.text("replay", capture("one-at-a-time"), "--qps", "4").split())
        self.assertRegex(text, "Simulated.*Unchanged, the fit gives.*With --qps 4, expect.*The link was never full")

    def test_the_advice_fills_the_link_that_the_acks_showed(self):
        # The guest's bursts are acknowledged at 657 Mb/s, which carries 608 at MTU 1024, and a QP gets 13.9
        remedy = harness.finding(self.json("replay", WINDOW, "--qps", "8"), "nic-window")["remedies"][0]
        self.assertRegex(remedy["summary"], "^Use 4[3-5] QPs")
        self.expect(remedy, {"goodput_bps": (580e6, 620e6)})

    def test_an_ambiguous_ceiling_gives_both_answers(self):
        result = self.json("replay", capture("window-512-aligned"), "--depth", "16")
        self.expect(result, {"predicted.limit": "unknown", "predicted.ceiling": "nic-window",
                             "alternative.goodput_bps": near(2 * result["predicted"]["goodput_bps"], 0.03)})

    def test_without_its_loss_a_capture_gets_its_window(self):
        # 128 packets of 1024 bytes in 20 ms, less their time on the wire
        self.expect(self.json("replay", capture("loss"), "--loss", "0"),
                    {"predicted.goodput_bps": (47e6, 52.5e6), "predicted.limit": "nic-window"})

    def test_a_prediction_under_congestion_or_rnr_naks_comes_true(self):
        for fault, op, limit in [("marks=2%", "write", "congestion"), ("rnr=10%", "send", "receiver-not-ready")]:
            with self.subTest(limit):
                run = ["bw", f"sim:rate=25G,rtt=1ms,{fault}", "--op", op, "-t", 16, "-D", "300ms"]
                file = self.scratch() / "run.pcap"
                self.text(*run, "--capture", file)
                self.expect(self.json("replay", file, "--qps", "2"), {
                    "predicted.goodput_bps": near(self.json(*run, "-q", 2)["goodput_bps"], 0.2),
                    "predicted.limit": limit})

    def test_real_rnr_naks_get_a_prediction(self):
        result = self.json("replay", capture("rnr"), "--qps", "2")
        self.expect(result, {"fit.error_fraction": (-0.25, 0.25), "predicted.limit": "receiver-not-ready"})

    def test_one_flow_is_fitted_alone(self):
        self.expect(self.json("replay", capture("four-qps"), "--rtt", "1s"), {"fit.workload.qps": 4})
        self.expect(self.json("replay", capture("four-qps"), "--rtt", "1s", "--flow", "2"), {"fit.workload.qps": 1})

    def test_what_cannot_be_fitted_gets_the_reason(self):
        for words, reason in [([WINDOW, "--to", "1us"], "capture"), ([capture("mtu-black-hole")], "gets through")]:
            result = self.json("replay", *words, "--qps", "4")
            self.expect(result, {"predicted.goodput_bps": None}, has=["no-prediction"], lacks=["prediction"])
            self.assertIn(reason, result["summary"])


class BadInput(harness.Case):
    def test_an_option_is_refused_by_name(self):
        for words, says in [("--rtt 5", "--rtt.*unit"), ("--qps 0", "--qps"), ("--mtu 1500", "--mtu"),
                            ("--rate 1e30", "--rate"), ("--flow 99", "--flow"), ("--from 2s --to 1s", "--to"),
                            ("--from 1000s", "--from"), ("--speed 1 --qps 2", "--speed"),
                            ("--speed 1 --json", "--json")]:
            self.refused("replay", WINDOW, *words.split(), status=2, says=says)

    def test_a_file_that_is_no_capture_fails(self):
        self.refused("replay", __file__, status=1, says="test_replay.py")

    def test_a_change_too_large_to_simulate_points_to_bdp(self):
        change = "--rate 10T --rtt 10s -q 16384 --window 1000000 -s 1G"
        self.refused("replay", WINDOW, *change.split(), status=1, says="bdp")


if __name__ == "__main__":
    unittest.main()

"""bw and lat, on the simulated link."""
import json
import resource
import signal
import subprocess
import unittest

import harness
from harness import CAPPED, near

# 512 packets of 1024 bytes each 5 ms are 838.9 Mb/s.
WINDOWED = "sim:rate=40G,rtt=5ms,mtu=1024,window=512"
SHORT = ("-D", "60ms")


class Bandwidth(harness.Case):
    def test_limits(self):
        for words, goodput, limit in [
            ((WINDOWED, *SHORT), 838.9e6, "nic-window"),
            ((WINDOWED, *SHORT, "--reverse", "--op", "send"), 838.9e6, "nic-window"),
            ((WINDOWED, "-s", "16M", "-t", "4", "-D", "10ms"), 838.9e6, "nic-window"),
            ((WINDOWED, *SHORT, "-t", "2"), 2 * 65536 * 8 / 5e-3, "send-queue"),
            ((WINDOWED, *SHORT, "--op", "read", "-s", "4K", "-o", "8"), 8 * 4096 * 8 / 5e-3, "read-depth"),
            ((WINDOWED, "-D", "1", "--rate-limit", "100M"), 100e6, "sender"),
            (("sim:rate=1G,rtt=5ms", *SHORT), 1e9 * 4096 / 4179, "link"),
            (("sim:rate=1G,port=10G,queue=1G,rtt=5ms", "-D", "1", "-t", "32"), 1e9 * 4096 / 4179, "link"),
        ]:
            with self.subTest(words=words):
                self.expect(self.json("bw", *words),
                            {"goodput_bps": near(goodput, 0.02), "limit": limit, "simulated": True,
                             "rtt_ns": near(5e6, 0.01)}, has=[limit], lacks=["loss", "unsteady", "path-mtu"])

    def test_counters_become_findings(self):
        for trouble, words, name in [("loss=1%", [], "loss"), ("reorder=1%", [], "reordering"),
                                     ("rnr=20%", ["--op", "send"], "receiver-not-ready"),
                                     ("adaptive=2ms", [], "early-resend"), ("seed=1", ["-u", "9"], "early-resend")]:
            with self.subTest(trouble=trouble):
                others = {"loss", "reordering", "receiver-not-ready", "early-resend"} - {name}
                result = self.json("bw", f"{WINDOWED},{trouble}", "-D", "200ms", *words)
                self.expect(result, has=[name], lacks=others)
                self.assertTrue(result["counters"])

    def test_the_window_that_sparse_acks_hide_is_found_with_and_without_a_capture(self):
        path, capture = "sim:rate=10G,rtt=20ms,mtu=1024,window=129,ack-every=66", self.scratch() / "run.pcap"
        self.expect(self.json("bw", path, "-s", "1M", "-D", "2"), {"window_packets": 129})
        self.expect(self.json("bw", path, "-s", "1M", "-D", "2", "--capture", capture),
                    {"limit": "nic-window", "window_packets": 129, "capture.limit": "nic-window"})
        self.expect(self.json("analyze", capture), {"flows.0.window_packets": 129})

    def test_a_window_that_is_no_power_of_two_is_found_exactly(self):
        self.expect(self.json("bw", "sim:rate=40G,rtt=5ms,mtu=1024,window=320"),
                    {"limit": "nic-window", "confidence": "high", "window_packets": 320})

    def test_a_window_that_only_the_rate_shows_is_given_as_a_range(self):
        result = self.json("bw", "sim:rate=1G,rtt=50ms,mtu=1024,window=100,ack-every=60", "-s", "1M", "--reverse")
        self.expect(result, {"limit": "nic-window", "window_packets": None})
        numbers = result["findings"][0]["evidence"]
        self.assertTrue(numbers["least_window_packets"] <= 100 <= numbers["most_window_packets"], numbers)

    def test_a_window_that_is_smaller_than_a_read_is_found(self):
        for window in 100, 512:
            self.expect(self.json("bw", f"sim:rate=10G,rtt=10ms,mtu=1024,window={window}", "--op", "read", "-s", "1M"),
                        {"limit": "nic-window", "window_packets": near(window, 0.06)})

    def test_a_run_and_its_capture_agree_on_a_window_that_splits_the_only_message(self):
        capture = self.scratch() / "run.pcap"
        run = self.json("bw", "sim:rate=10G,rtt=50ms,window=512", "-s", "3M", "-t", "1", "--capture", capture)
        self.expect(run, {"limit": "nic-window", "window_packets": 512})
        self.expect(self.json("analyze", capture), {"limit": "nic-window", "flows.0.window_packets": 512})

    def test_larger_messages_tell_the_servers_window_from_its_cap_on_requests(self):
        for limit, cap in [("nic-window", "window=512"), ("send-queue", "max-requests=32")]:
            self.expect(self.json("bw", "sim:rate=10G,rtt=10ms," + cap, "--reverse"),
                        {"limit": limit, "confidence": "high"})

    def test_a_bottleneck_behind_a_faster_port_is_full_or_loses(self):
        for limit, path, *options in [
                ("link", "rate=10G,port=100G,rtt=5ms,window=512", "-q", "3"),
                ("link", "rate=100G,port=400G,rtt=11.8ms,pfc=1M", "-q", "32", "-s", "1M"),
                ("loss", "rate=25G,rtt=2ms,port=100G,tap=server", "-s", "8M")]:
            with self.subTest(path):
                self.expect(self.json("bw", "sim:" + path, *options), {"limit": limit})

    def test_a_qp_that_runs_out_of_retries_in_a_full_queue_is_loss_and_not_a_dead_path(self):
        result = self.json("bw", "sim:rate=1G,rtt=5ms,mtu=1024,window=512,port=100G", "-q", "16", status=1)
        self.expect(result, {"limit": "loss"}, lacks=["unreachable"])

    def test_extra_trials_stay_out_of_the_capture(self):
        capture = self.scratch() / "run.pcap"
        result = self.json("bw", "sim:rate=40G,rtt=5ms,mtu=1024,window=320", "-n", "200", "--capture", capture)
        self.assertGreater(result["extra_trials"], 0)
        flows = self.json("analyze", capture)["flows"]
        self.assertEqual([flow["payload_bytes"] for flow in flows if flow["payload_bytes"] > 65536], [200 * 65536])

    def test_the_receivers_counters_keep_a_capture_from_calling_reordering_loss(self):
        result = self.json("bw", WINDOWED + ",reorder=1%", "-D", "200ms", "--capture", self.scratch() / "run.pcap")
        self.expect(result, {"limit": "reordering"}, lacks=["loss"])

    def test_a_capture_that_cannot_be_written_loses_no_result(self):
        result = self.json("bw", WINDOWED, *SHORT, "--capture", self.scratch() / "run.pcap", status=1,
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536)))
        self.expect(result, {"limit": "nic-window", "capture.rdma_packets": None})

    def test_a_known_rate_settles_a_link_that_is_only_just_full(self):
        path = "sim:rate=100M,port=10G,queue=1G,rtt=50ms,mtu=1024,window=116"
        self.expect(self.json("bw", path, "-q", "5", "--rate", "100M"), {"limit": "link"})

    def test_a_run_too_short_for_its_path_names_no_limit(self):
        self.expect(self.json("bw", WINDOWED, "-n", "8"), {"limit": "unknown", "directions.0.steady": False})

    def test_one_paced_message_is_not_above_its_limit(self):
        self.expect(self.json("bw", WINDOWED, "--rate-limit", "1k"),
                    {"goodput_bps": 1000, "directions.0.steady": False})
        self.expect(self.json("bw", "sim:rate=40G,rtt=5ms", "-s", "256M", "--rate-limit", "1M"),
                    {"goodput_bps": 1e6, "limit": "unknown"})

    def test_a_simulated_path_that_passes_nothing_has_no_firewall_to_check(self):
        done = self.refused("bw", WINDOWED + ",loss=100%", status=1, says="(?s)nothing has got through.*lower loss")
        self.assertNotRegex(done.stderr, "firewall|TCP")

    def test_the_marking_reaches_the_simulated_wire(self):
        capture = self.scratch() / "run.pcap"
        self.expect(self.json("bw", WINDOWED, "-n", "1", "--tos", "104", "--capture", capture), {"settings.tos": 104})
        self.assertEqual(capture.read_bytes()[24 + 16 + 15] & 0xfc, 104)

    def test_both_directions_are_reported_apart(self):
        result = self.json("bw", WINDOWED, *SHORT, "-b", "-q", "2")
        self.expect(result, {"goodput_bps": near(4 * 838.9e6, 0.01), "directions.0.direction": "forward",
                             "directions.1.direction": "reverse", "directions.1.goodput_bps": near(2 * 838.9e6, 0.01),
                             "qps.3.share_fraction": near(0.5, 0.02)})

    def test_all_sizes(self):
        points = self.json("bw", "sim:rate=1G,rtt=1ms", "-a", "-D", "8ms", "-t", "4")["points"]
        self.assertEqual([point["size_bytes"] for point in points], [2 ** n for n in range(1, 24)])
        self.expect(points[0], {"goodput_bps": near(4 * 2 * 8 / 1e-3, 0.02), "limit": "send-queue"})

    def test_uc_sees_past_the_window(self):
        result = self.json("bw", WINDOWED + ",loss=1%", "--uc", "--rate-limit", "4G", *SHORT)
        self.expect(result, {"goodput_bps": near(3.96e9, 0.01), "directions.0.loss_fraction": near(0.01, 0.2),
                             "settings.size_bytes": 1024, "settings.service": "uc"}, has=["loss"])

    def test_what_is_lowered_is_said(self):
        result = self.json("bw", WINDOWED + ",port-mtu=4096,max-read-depth=4", "-m", "4096", "--op", "read", "-o", "32",
                           *SHORT)
        self.expect(result, {"settings.mtu": 1024, "settings.read_depth": 4}, has=["path-mtu"])
        lowered = [f["evidence"]["option"] for f in result["findings"] if f["id"] == "setting-lowered"]
        self.assertEqual(lowered, ["mtu", "read-depth"])

    def test_an_outage_shows_as_the_worst_interval(self):
        result = self.json("bw", "sim:rate=100M,rtt=5ms,outage=200ms,outage-at=1s", "-D", "3", "-t", "4")
        self.expect(result, has=["unsteady"])
        self.expect(result["directions"][0], {"worst_interval_bps": 0, "worst_interval_start_ns": (0.9e9, 1.3e9)})

    def test_a_dead_path_fails_with_what_was_measured(self):
        result = self.json("bw", WINDOWED + ",outage=100s,outage-at=200ms", "-D", "60", status=1)
        self.expect(result, {"goodput_bps": near(838.9e6, 0.01), "limit": "unreachable"}, has=["run-failed"])

    def test_the_stream_has_intervals_and_then_the_result(self):
        text = self.text("bw", WINDOWED, "-D", "110ms", "--interval", "20ms", "--json-stream")
        *intervals, result = map(json.loads, text.splitlines())
        self.assertEqual(len(intervals), 5)
        self.expect(intervals[2], {"goodput_bps": near(838.9e6, 0.01), "in_flight_bytes": near(524288, 0.02),
                                   "simulated": True})
        self.expect(harness.validate(result), {"limit": "nic-window"})

    def endless(self):
        client = subprocess.Popen([harness.PROGRAM, "bw", WINDOWED, "-D", "999999", "--interval", "1", "--json-stream"],
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=harness.environment())
        self.addCleanup(client.__exit__, None, None, None)
        self.addCleanup(client.kill)
        client.stdout.readline()
        return client

    def test_ctrl_c_gives_what_was_measured(self):
        client = self.endless()
        client.send_signal(signal.SIGINT)
        result = json.loads(client.stdout.read().splitlines()[-1])
        self.assertEqual(client.wait(60), 0)
        self.expect(result, {"interrupted": True, "goodput_bps": near(838.9e6, 0.01)})

    def test_a_closed_stream_ends_the_run(self):
        client = self.endless()
        client.stdout.close()
        self.assertEqual(client.wait(60), 1)

    def test_thresholds(self):
        self.text("bw", WINDOWED, *SHORT, "--min-rate", "800M", "--fail-on", "loss")
        self.text("bw", WINDOWED, *SHORT, "--min-rate", "1G", status=3)
        self.text("bw", WINDOWED, *SHORT, "--fail-on", "nic-window", status=3)

    def test_perftests_flags(self):
        result = self.json("bw", WINDOWED, *"-F --report_gbits -R -u 18 -m 512 -t 64 -s 4096 -n 500".split())
        self.expect(result["settings"], {"connected_by": "rdma_cm", "ack_timeout": 18, "mtu": 512, "depth": 64})

    def test_bad_usage(self):
        for words, says in [([], "needs a HOST"), (["sim:rate=40G"], "rtt"), ([WINDOWED, "--uc"], "--rate-limit"),
                            ([WINDOWED, "-m", "1500"], "not an RDMA MTU"),
                            ([WINDOWED, "-D", "1", "-n", "5"], "--time and --iters"),
                            ([WINDOWED, "-a", "-s", "1K"], "--all and --size"),
                            ([WINDOWED, "--json", "--json-stream"], "standard output"),
                            ([WINDOWED, "--ssh", "far"], "no far host")]:
            with self.subTest(words=words):
                self.refused("bw", *words, status=2, says=says)
        self.refused("bw", WINDOWED, "--verify", status=1, says="carries no bytes")


class Latency(harness.Case):
    def test_every_operation_takes_a_whole_round_trip(self):
        for op in "write", "read", "send":
            result = self.json("lat", "sim:rate=10G,rtt=20ms", "--op", op, "-n", "50")
            self.expect(result, {"rtt_ns.min": near(20e6, 0.001), "rtt_ns.max": near(20e6, 0.001), "samples": 50,
                                 "spikes": [], "findings": [], "simulated": True})

    def test_microseconds_of_jitter_show_on_a_long_path(self):
        words = "lat", "sim:rate=10G,rtt=5ms,reorder=20%,reorder-by=7us"
        self.expect(self.json(*words), {"above_min_ns.p50": (0, 1e3), "above_min_ns.p99": (6e3, 8e3),
                                        "above_min_ns.max": near(7e3, 0.001)})
        self.assertRegex(self.text(*words), r"Above the minimum\n.*\n.* 7 us\n")

    def test_each_size_has_a_point(self):
        points = self.json("lat", "sim:rate=1G,rtt=1ms", "-s", "64,1M", "-n", "5")["points"]
        self.expect(points[1], {"size_bytes": 2 ** 20, "rtt_ns.p50": near(1e6 + 256 * 4178 * 8, 0.01)})

    def test_spikes_are_matched_to_their_timers(self):
        for trouble, timer in ("loss=1%", "ack-timeout"), ("rnr=2%", "rnr-timer"):
            result = self.json("lat", f"sim:rate=10G,rtt=2ms,{trouble}", "--op", "send", "-n", "500")
            self.assertEqual({spike["matches"] for spike in result["spikes"]}, {timer})
            self.assertEqual(harness.finding(result, "stall")["evidence"]["timer"], timer)

    def test_a_dead_path_keeps_the_samples(self):
        result = self.json("lat", "sim:rate=10G,rtt=10ms,outage=100s,outage-at=1s", "-D", "60", status=1)
        self.expect(result, {"samples": (90, 100), "unanswered_ns": (1e9, 6e9)}, has=["run-failed"])

    def test_the_text_says_that_it_is_the_whole_round_trip(self):
        self.assertIn("The whole round trip of a 2 B write takes 20 ms", self.text("lat", "sim:rate=10G,rtt=20ms"))


class Limits(harness.Case):
    def test_just_past_a_limit(self):
        for words, says in [(["bw", WINDOWED, "-q", "16385"], "limit of 16,384"),
                            (["bw", WINDOWED, "--rate-limit", "10.001T"], "limit of 10 Tb/s"),
                            (["bw", WINDOWED, "--rate", "10.001T"], "limit of 10 Tb/s"),
                            (["bw", WINDOWED, "-s", 2 ** 31 + 1], "limit of 2 GiB"),
                            (["lat", WINDOWED, "-s", f"2,{2 ** 31 + 1}"], "limit of 2 GiB"),
                            (["bw", "sim:rate=10.001T,rtt=5ms"], "limit of 10 Tb/s"),
                            (["bw", "sim:rate=1G,port=10.001T,rtt=5ms"], "limit of 10 Tb/s"),
                            (["lat", "sim:rate=1G,rtt=10.001s"], "limit of 10 s"),
                            (["lat", "sim:rate=1k,rtt=5ms"], "200 kb/s")]:
            with self.subTest(words=words):
                self.refused(*words, status=2, says=says, **CAPPED)

    def test_at_a_limit(self):
        for words, values in [
            (["bw", "sim:rate=10T,rtt=10s", "--rate", "10T", "--rate-limit", "10T"],
             {"goodput_bps": near(128 * 65536 * 8 / 10, 0.01), "limit": "send-queue"}),
            (["bw", "sim:rate=10T,rtt=1ms", "-s", "2G", "-t", "1", "-n", "1"],
             {"directions.0.elapsed_ns": near(1e6 + 2 ** 19 * 4178 * 8 / 1e4, 0.01)}),
            (["lat", "sim:rate=10T,rtt=10s", "-s", "2G", "-n", "1"], {"rtt_ns.max": near(10.00175e9, 1e-5)}),
            (["bw", "sim:rate=200k,rtt=1ns"], {"goodput_bps": (180e3, 200e3), "path_mtu": 4096}),
        ]:
            with self.subTest(words=words):
                self.expect(self.json(*words, **CAPPED), values)

    def test_the_most_qps(self):
        rows = self.text("bw", WINDOWED, "-q", "16384", "-s", "2", "-t", "1", "-n", "1", "--table", "qps", **CAPPED)
        self.assertEqual(rows.count("forward"), 16384)

    def test_extremes_together_are_refused_at_once(self):
        for words, says in [(["bw", "sim:rate=10T,rtt=10s", "-q", "16384", "-s", "2G", "-t", "1048576"],
                             "simulator's limit"),
                            (["bw", WINDOWED, "-q", "16384", "-t", "4097"], "67,108,864 messages"),
                            (["lat", "sim:rate=200k,rtt=10s", "-s", "2G"], "takes 85899 s")]:
            with self.subTest(words=words):
                self.refused(*words, status=1, says=says, **CAPPED)


if __name__ == "__main__":
    unittest.main()

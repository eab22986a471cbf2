"""tune, on the simulated link."""
import json
import shlex
import signal
import subprocess
import unittest

import harness
import tune_paths
from harness import finding, near

# 512 packets of 1 KiB in 5 ms are 839 Mb/s. The link's goodput is 9.26 Gb/s, which takes 11.04 QPs.
WINDOW = "sim:rate=10G,rtt=5ms,mtu=1024,window=512"
LINE_BPS = 10e9 * 1024 / 1106
FULL = (0.95 * LINE_BPS, LINE_BPS)


class Tune(harness.Case):
    def tune(self, *words):
        # Short trials keep the tests quick; the paths have no noise.
        return self.json("tune", *words, "--time", "100ms")

    def test_the_window_and_the_fewest_qps_are_found(self):
        done = harness.run("tune", WINDOW, "--json")
        result = harness.validate(json.loads(done.stdout))
        self.expect(result, {"outcome": "filled", "limit": "link", "window_packets": 512, "best.qps": 12,
                             "best.goodput_bps": FULL, "before.goodput_bps": near(839e6, 0.01), "simulated": True,
                             "link_rate_bps": 10e9, "connections.differ": False},
                    has=["tuned", "link", "nic-window"], lacks=["cm-window", "loss"])
        for trial in result["trials"]:
            self.assertIn(f"{trial['number']}. {trial['why']}", done.stderr)

        remedy = finding(result, "tuned")["remedies"][0]
        self.assertEqual(remedy["standing"], "simulated")
        self.assertRegex(remedy["lines"][1], r"^ib_write_bw -q 12 ")
        self.expect(self.json(*shlex.split(remedy["lines"][0])[1:]), {"goodput_bps": near(remedy["goodput_bps"], 0.01)})

    def test_a_sample_of_random_paths(self):
        results = []
        for seed in range(40):
            path = tune_paths.random_path(seed, most_bps=10e9, most_rtt_s=0.02)
            with self.subTest(shlex.join(path.words())):
                results.append(self.json(*path.words(), "--time", f"{max(30 * path.rtt_s, 0.05):.6f}"))
                self.assertEqual(tune_paths.faults(path, results[-1]), [])
                # bw sees only that a paced run keeps to its pace.
                self.assertIn(self.json(*tune_paths.advised_words(results[-1]))["limit"],
                              ["link", "sender"] if results[-1]["best"]["rate_limit_bps"] else ["link"])
        self.assertLessEqual(tune_paths.median_trials(results), 6)

    def test_no_window_is_reported_where_none_was_met(self):
        for path in ["", ",window=16384", ",max-requests=32", ",port=40G", ",port=40G,pfc=100K", ",pause=30%"]:
            with self.subTest(path):
                self.expect(self.tune("sim:rate=10G,rtt=5ms,mtu=1024" + path), {"window_packets": None, "best.qps": 1},
                            lacks=["nic-window"])

    def test_the_window_is_found_beside_rare_loss_a_shallow_queue_and_an_applications_caps(self):
        for line, window in [("sim:rate=10G,rtt=2ms,mtu=1024,window=320,port=100G,queue=512K,loss=0.001%", 320),
                             ("sim:rate=20G,rtt=2ms,window=512,port=100G,queue=128K", 512),
                             ("sim:rate=100G,rtt=10ms,cm-window=512 --for nccl", 512)]:
            with self.subTest(line):
                self.expect(self.json("tune", *line.split()), {"window_packets": near(window, 0.05)})

    def test_a_bottleneck_is_approached_from_below(self):
        result = self.tune(WINDOW + ",port=40G")
        self.expect(result, {"link_rate_bps": near(10e9, 0.01), "best.qps": 12, "best.rate_limit_bps": None})
        self.assertEqual({trial["loss_fraction"] for trial in result["trials"]}, {0})

    def test_a_shallow_queue_is_met_with_pacing(self):
        result = self.tune(WINDOW + ",port=100G,queue=128K")
        self.expect(result, {"best.goodput_bps": FULL, "best.loss_fraction": 0, "best.rate_limit_bps": FULL,
                             "window_packets": 512, "limit": "link"})
        self.assertIn("--rate-limit", finding(result, "tuned")["remedies"][0]["lines"][0])

    def test_random_loss_is_not_taken_for_a_bottleneck(self):
        self.expect(self.tune(WINDOW + ",loss=0.1%"), {"best.goodput_bps": FULL, "best.rate_limit_bps": None},
                    has=["loss"])

    def test_small_qps_that_got_all_they_offered_are_multiplied(self):
        result = self.json("tune", "sim:rate=1G,rtt=10ms,mtu=1024,window=512,loss=1%,port=4G")
        line_bps = 1e9 * 1024 / (1024 + 82 + 16)  # the answer has messages of one packet
        self.expect(result, {"outcome": "filled", "best.goodput_bps": (0.95 * line_bps, line_bps)}, has=["loss"])

    def test_random_loss_at_a_shallow_queue_is_met_with_many_small_paced_qps(self):
        result = self.json("tune", "sim:rate=2G,rtt=20ms,port=20G,queue=128K,loss=0.05%")
        line_bps = 2e9 * 4096 / 4178
        self.expect(result, {"best.goodput_bps": (0.9 * line_bps, line_bps), "best.qps": (64, 128),
                             "best.rate_limit_bps": (0.9 * line_bps, 1.2 * line_bps)}, has=["loss"])

    def test_a_search_that_ends_below_the_link_says_so(self):
        path = "sim:rate=10G,rtt=20ms,port=100G,queue=128K,loss=0.01%"
        self.assertIn("ended before the link was seen full", self.json("tune", path, "--max-trials", 3)["summary"])
        result = self.json("tune", path, "-q", 1)
        self.expect(result, {"outcome": "bounded", "link_rate_bps": None, "likely_link_rate_bps": near(10e9, 0.01)})

    def test_the_answer_on_a_shallow_queue_outlasts_a_lost_packet(self):
        path = "sim:rate=2G,rtt=20ms,mtu=1024,port=20G,queue=256K"
        words = tune_paths.advised_words(self.json("tune", path))
        words[1] += ",loss=0.0005%"
        self.expect(self.json(*words, "--time", 5), {"goodput_bps": (0.95 * 2e9 * 1024 / 1106, 2e9)}, has=["loss"])

    def test_settings_for_loss_at_a_shallow_queue_fill_the_link_again(self):
        reruns = [tune_paths.Rerun.of(tune_paths.lossy_path(seed, most_bps=2e9, most_rtt_s=0.02), self.json)
                  for seed in range(40)]
        self.assertGreaterEqual(sum(rerun.fills() for rerun in reruns), 36)
        self.assertGreaterEqual(sum(rerun.repeats() for rerun in reruns), 39)
        self.assertLessEqual(max(len(rerun.result["trials"]) for rerun in reruns), tune_paths.MOST_TRIALS)

    def test_one_qp_is_told_first_to_connect_without_rdma_cm(self):
        result = self.tune("sim:rate=10G,rtt=5ms,mtu=1024,cm-window=512", "--qps", 1)
        self.expect(result, {"outcome": "bounded", "limit": "nic-window", "window_packets": 512,
                             "before.goodput_bps": near(839e6, 0.01)})
        remedies = finding(result, "tuned")["remedies"]
        self.assertEqual([remedy["summary"].split(",")[0] for remedy in remedies], ["Connect without rdma_cm"])
        self.expect(self.json(*shlex.split(remedies[0]["lines"][0])[1:]), {"goodput_bps": FULL})
        self.assertIn(" -q 1 ", remedies[0]["lines"][0])

    def test_noise_is_not_called_a_gain(self):
        result = self.json("tune", WINDOW + ",loss=0.1%", "-q", 1, "-s", "64K", "-t", 128)
        self.assertNotIn("up from", result["summary"])
        self.expect(result, {"limit": self.json("bw", WINDOW + ",loss=0.1%")["limit"]})
        self.assertEqual(finding(result, "tuned")["remedies"], [])

    def test_a_smaller_window_by_rdma_cm_is_said_and_tuned(self):
        path = "sim:rate=10G,rtt=5ms,mtu=1024,cm-window=512"
        self.expect(self.tune(path), {"window_packets": 512, "best.connected_by": "rdma_cm", "best.qps": 12},
                    has=["cm-window"])
        self.expect(self.tune(path, "--no-cm"), {"window_packets": None, "best.connected_by": "verbs", "best.qps": 1},
                    has=["cm-window"])
        # NCCL negotiates ECE too, and so may meet that window.
        self.expect(self.tune(path, "--for", "nccl"), {"best.connected_by": "rdma_cm", "best.qps": 12})

    def test_one_qp_is_held_and_told_its_window(self):
        result = self.tune(WINDOW, "--qps", "1")
        self.expect(result, {"outcome": "bounded", "limit": "nic-window", "window_packets": 512, "needed.qps": (11, 12),
                             "needed.window_packets": near(LINE_BPS * 5e-3 / 8 / 1024, 0.01), "best.size_bytes": 65536})
        self.assertEqual({trial["qps"] for trial in result["trials"]}, {1})
        self.assertEqual(finding(result, "tuned")["remedies"], [])
        firmware, mtu, boost = finding(result, "nic-window")["remedies"]
        self.assertIn("LOG_TX_PSN_WINDOW=13", firmware["lines"][0])
        self.assertIn("To undo", firmware["summary"])
        self.assertIn("MTU 4096", mtu["summary"])
        self.assertEqual(boost["lines"], ["longhaul boost -- PROGRAM"])
        self.assertNotRegex(json.dumps([each["remedies"] for each in result["findings"]]), r"\d QPs|-q (?!1 )")

    def test_other_settings_are_held(self):
        path = "sim:rate=10G,rtt=5ms,mtu=1024"
        self.expect(self.tune(path, "-s", "8K", "-t", "64"),
                    {"best.size_bytes": 8192, "best.depth": 64, "best.qps": (11, 12), "best.goodput_bps": FULL})
        self.expect(self.tune(path, "--op", "read", "-o", "4"), {"best.read_depth": 4, "best.qps": 1, "limit": "link"})
        self.expect(self.tune(path, "-s", "8K", "-t", "64", "-q", "2"), {"outcome": "bounded", "limit": "send-queue"})

    def test_the_bounds_are_hard(self):
        result = self.tune(WINDOW, "--max-qps", "6")
        self.expect(result, {"outcome": "bounded", "best.qps": 6, "needed.qps": (11, 12), "link_rate_bps": None})
        self.assertEqual(max(trial["qps"] for trial in result["trials"]), 6)

        result = self.tune(WINDOW, "--rate-limit", "2G")
        self.expect(result, {"outcome": "rate-limited", "limit": "sender", "best.qps": 3, "link_rate_bps": None,
                             "likely_link_rate_bps": 10e9})
        self.assertLessEqual(max(trial["goodput_bps"] for trial in result["trials"]), 2.005e9)

        self.expect(self.tune(WINDOW, "--max-trials", "2"), {"outcome": "unfinished", "best.qps": 1})
        self.refused("tune", WINDOW, "--time", "10000", "--budget", "50ms", status=1, says="raise --budget")

    def test_ctrl_c_keeps_the_best_so_far(self):
        words = [harness.PROGRAM, "tune", "sim:rate=400G,rtt=5ms,mtu=1024,window=64", "--time", "5", "--json"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                              env=harness.environment()) as tune:
            next(line for line in tune.stderr if line.startswith("3."))
            tune.send_signal(signal.SIGINT)
            result = harness.validate(json.loads(tune.communicate()[0]))
        self.assertEqual(tune.returncode, 0)
        self.expect(result, {"interrupted": True, "outcome": "unfinished", "before.goodput_bps": near(105e6, 0.01)})

    def test_the_answer_is_given_for_an_application(self):
        remedies = finding(self.tune(WINDOW, "--for", "lustre"), "tuned")["remedies"]
        self.assertIn("conns_per_peer=16", " ".join(remedies[0]["lines"]))

    def test_an_application_is_given_pacing_or_a_cap_on_what_is_in_flight(self):
        shallow = self.tune(WINDOW + ",port=100G,queue=128K", "--for", "nccl")
        unpaced, paced = finding(shallow, "tuned")["remedies"][:2]
        self.assertIn("cannot pace itself", unpaced["summary"])
        self.assertLess(unpaced["goodput_bps"], 0.85 * LINE_BPS)
        self.assertIn("maxrate", paced["lines"][0])
        deep = self.tune("sim:rate=10G,rtt=5ms,port=40G", "--for", "nvmeof")
        self.assertIn("in flight, within", finding(deep, "tuned")["remedies"][0]["summary"])

    def test_no_remedy_puts_more_on_a_qp_than_a_shallow_queue_takes(self):
        result = self.json("tune", "sim:rate=4G,rtt=5ms,mtu=1024,port=40G,queue=128K,loss=0.01%", "--max-qps", 16)
        self.expect(result, {"outcome": "bounded", "best.qps": 16})
        promised = [remedy for each in result["findings"] if each["id"] != "tuned" for remedy in each["remedies"]
                    if (remedy["goodput_bps"] or 0) > 1.1 * result["best"]["goodput_bps"]]
        self.assertEqual(promised, [])

    def test_the_network_team_gets_settings_for_the_link_and_not_the_port(self):
        bdp = self.json("bdp", "--rate", "10G", "--rtt", "5ms", "--mtu", 1024)["network"]
        self.expect(self.tune(WINDOW + ",port=40G"), {"network.buffer_bytes": near(bdp["buffer_bytes"], 0.01)})

    def test_the_text_leads_with_the_answer_and_the_page_has_the_curve(self):
        page = self.scratch() / "tune.html"
        text = self.text("tune", WINDOW, "--time", "100ms", "--html", page)
        self.assertRegex(" ".join(text.split()),
                         r"^Simulated.* 12 QPs the link is full: 9\.2\d? Gb/s, up from 83\d Mb/s")
        self.assertIn("Goodput by QP count", page.read_text())

    def test_wrong_usage_is_refused(self):
        self.refused("tune", status=2, says="needs a HOST")
        self.refused("tune", WINDOW, "--cm", "--no-cm", status=2, says="contradict")
        self.refused("tune", WINDOW, "--qps", "8", "--max-qps", "4", status=2, says="above --max-qps")
        self.refused("tune", WINDOW, "--time", "10ms", status=2, says="needs 8 round trips, which is 40 ms")
        self.refused("tune", WINDOW, "--mtu", "1500", status=2, says="not an RDMA MTU")


if __name__ == "__main__":
    unittest.main()

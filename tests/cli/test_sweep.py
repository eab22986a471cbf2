"""sweep, on the simulated link."""
import csv
import itertools
import json
import signal
import subprocess
import unittest

import harness
from harness import finding, near

WINDOW = "sim:rate=10G,rtt=5ms,mtu=1024,window=512"
QP_BPS = 512 * 1024 * 8 / 5e-3
LINE_BPS = 10e9 * 1024 / 1106


class Sweep(harness.Case):
    def sweep(self, *words):
        return self.json("sweep", *words, "--time", "100ms")

    def test_with_no_list_the_qps_double_until_the_rate_stops_growing(self):
        result = self.sweep(WINDOW + ",port=40G,queue=64M")
        self.assertEqual([(point["qps"], point["mark"]) for point in result["points"]],
                         [(1, None), (2, None), (4, None), (8, None), (16, "knee"), (32, None)])
        for point in result["points"]:
            want = near(min(point["qps"] * QP_BPS, LINE_BPS), 0.02)
            self.expect(point, {"goodput_bps": want, "predicted_bps": want})
        self.expect(result, {"best.qps": 16, "limit": "link", "simulated": True, "planned_points": None})

    def test_points_come_in_the_order_given(self):
        result = self.sweep(WINDOW, "--op", "read,write", "-m", "1024,512", "-s", "8K", "-t", "2..4", "-q", "3,1")
        self.assertEqual([(point["op"], point["mtu"], point["depth"], point["qps"]) for point in result["points"]],
                         list(itertools.product(["read", "write"], [1024, 512], [2, 4], [3, 1])))
        self.assertEqual(set(result["plots"]), {"mtu", "depth", "qps"})

    def test_a_dip_from_sparse_acks_is_measured_again_and_explained(self):
        result = self.sweep("sim:rate=10G,rtt=5ms,mtu=1024,window=129,ack-every=66", "-s", "4K,64K,1M,2M")
        self.assertEqual([point["mark"] for point in result["points"]], ["knee", None, "size-dip", None])
        self.expect(result, {"points.2.runs": 2, "points.3.runs": 1, "limit": "nic-window"}, lacks=["unsteady"])
        self.assertIn("sparse ACKs", finding(result, "size-dip")["detail"])

    def test_a_dip_is_found_whatever_the_order_of_the_sizes(self):
        result = self.sweep("sim:rate=10G,rtt=5ms,mtu=1024,window=129,ack-every=66", "-s", "2M,4K,1M,64K", "-q", "1,2")
        self.assertEqual([(p["size_bytes"], p["qps"]) for p in result["points"] if p["mark"] == "size-dip"],
                         [(2**20, 1), (2**20, 2)])

    def test_the_points_together_tell_a_window_from_a_send_queue_that_is_as_large(self):
        self.expect(self.sweep(WINDOW, "-s", "4K..64K"), {"best.size_bytes": 4096, "limit": "nic-window"})

    def test_repeats_give_a_spread_and_csv_gives_the_points(self):
        rows = list(csv.DictReader(self.text("sweep", WINDOW + ",loss=0.1%", "-q", "1,2", "--repeat", "3", "--time",
                                             "100ms", "--csv").splitlines()))
        self.assertEqual([(row["qps"], row["runs"]) for row in rows], [("1", "3"), ("2", "3")])
        self.assertGreater(float(rows[0]["spread_fraction"]), 0)

    def test_a_point_that_fails_is_recorded_and_the_sweep_goes_on(self):
        # A burst of 1 MiB never gets through this queue before the QPs give up.
        result = self.json("sweep", "sim:rate=1G,rtt=5ms,port=100G,queue=8K", "-s", "1M,1K", "-t", "1", "-q", "64")
        self.expect(result, {"points.0.mark": "failed", "points.0.goodput_bps": None, "best.size_bytes": 1024},
                    has=["run-failed"])
        self.assertTrue(result["points"][0]["error"])

    def test_ctrl_c_keeps_every_finished_point(self):
        path = "sim:rate=400G,rtt=5ms,mtu=1024,window=64"
        words = [harness.PROGRAM, "sweep", path, "-q", "1,2,4096", "-D", "20", "--json"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                              env=harness.environment()) as sweep:
            next(line for line in sweep.stderr if "2/3" in line)
            sweep.send_signal(signal.SIGINT)
            result = harness.validate(json.loads(sweep.communicate()[0]))
        self.assertEqual((sweep.returncode, len(result["points"])), (0, 2))
        self.expect(result, {"interrupted": True, "planned_points": 3})

    def test_wrong_usage_is_refused(self):
        self.refused("sweep", WINDOW, "-m", "1024,1500", status=2, says="not an RDMA MTU")
        self.refused("sweep", WINDOW, "-q", "64..1", status=2, says="--qps")
        self.refused("sweep", WINDOW, "-a", "-s", "1M", status=2, says="both set the size")


if __name__ == "__main__":
    unittest.main()

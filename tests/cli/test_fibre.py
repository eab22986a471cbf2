"""The model, the simulator and our advice against two published tests on real fibre, both with ConnectX-7.

A: Shokarev, "Training over 50km 800GE Links with PTX Routers" (Juniper TechPost, 2025).
B: Nawaz, "Long-Distance Lossless Scale-Across" (Juniper TechPost, 2026).
"""
import math
import unittest

import harness
from harness import near

# A's one QP fits a window of 512 packets, so B's NICs are given it too.
WINDOW = 512

# B's round trips in microseconds, by kilometre.
RTTS_US = {50: 632, 100: 1131, 200: 2138, 300: 3158, 400: 4145, 500: 5179}
LINE_GOODPUT_BPS = 98.01e9
SENDERS, QPS = 4, 16


def bdp_bytes(km):
    return 100e9 * RTTS_US[km] / 8e6


def time_reset_us(km):
    return 7000 if km == 500 else 5000


def path_b(km):
    return {"rate": "100G", "rtt": f"{RTTS_US[km]}us", "window": WINDOW, "queue": round(2.5 * bdp_bytes(km)),
            "ecn": round(0.75 * bdp_bytes(km)), "ecn-max": round(1.5 * bdp_bytes(km)), "ecn-at": "head",
            "rpg-min-dec-fac": 95, "clamp-tgt-rate": 1, "rpg-time-reset": time_reset_us(km)}


def simulated(path, **more):
    return "sim:" + ",".join(f"{key}={value}" for key, value in {**path, **more}.items())


def as_options(path):
    return [word for key, value in path.items() for word in (f"--{key}", value)]


def resends(run):
    return {each["name"]: each["rise"] for each in run["counters"] if each["name"].endswith("_err")}


class ReportA(harness.Case):
    PATH = {"rate": "400G", "rtt": "490us", "window": WINDOW}

    def test_one_qp_gets_32_gbps(self):
        self.expect(self.json("bdp", *as_options(self.PATH)), {"given.goodput_bps": near(32e9, 0.1)})
        self.expect(self.json("bw", simulated(self.PATH), "-D", "50ms"), {"goodput_bps": near(32e9, 0.1)})

    def test_its_16_qps_fill_the_link(self):
        self.expect(self.json("bdp", *as_options(self.PATH), "-q", 16), {"given.limit": "link"})


class ReportB(harness.Case):
    def test_its_settings_fill_the_link_and_drop_nothing(self):
        """The four senders are one port of 400 Gb/s, whose QPs start in turn. Each keeps one BDP outstanding."""
        for km in (50, 200, 500):
            with self.subTest(km=km):
                depth = math.ceil(bdp_bytes(km) / QPS / 65536)
                run = self.json("bw", simulated(path_b(km), port="400G", stagger="10ms"), "-q", SENDERS * QPS,
                                "-t", depth, "-D", "2s")
                self.expect(run, {"limit": "link", "goodput_bps": near(LINE_GOODPUT_BPS, 0.05)})
                self.assertEqual(resends(run), {})
                self.assertIn("rp_cnp_handled", [each["name"] for each in run["counters"]])

    def test_the_model_expects_as_much(self):
        given = self.json("bdp", *as_options(path_b(500)), "--hosts", SENDERS, "-q", QPS, "-t", 64)["given"]
        self.expect(given, {"limit": "link", "goodput_bps": near(LINE_GOODPUT_BPS, 0.05)})

    def test_our_advice_agrees_on_buffer_marking_and_nic_settings(self):
        for km, rtt_us in RTTS_US.items():
            with self.subTest(km=km):
                network = self.json("bdp", "--rate", "100G", "--rtt", f"{rtt_us}us", "--hosts", SENDERS)["network"]
                self.expect(network, {"buffer_bytes": near(2.5 * bdp_bytes(km), 0.001),
                                      "ecn_min_bytes": near(0.75 * bdp_bytes(km), 0.001),
                                      "ecn_max_bytes": near(1.5 * bdp_bytes(km), 0.001)})
                self.assertEqual({each["name"]: each["value"] for each in network["nic_settings"]},
                                 {"RPG_TIME_RESET": time_reset_us(km), "RPG_MIN_DEC_FAC": 95, "CLAMP_TGT_RATE": 1,
                                  "roce_adp_retrans_en": 0, "roce_slow_restart_en": 0})

    def test_our_workload_fills_the_link_with_less_in_flight(self):
        for km in (50, 500):
            with self.subTest(km=km):
                plan = self.json("bdp", *as_options(path_b(km)), "--hosts", SENDERS, "-q", QPS)["recommended"]
                self.assertLess(plan["in_flight_bytes"], bdp_bytes(km) / 2)
                run = self.json("bw", simulated(path_b(km), port="400G"), "-q", SENDERS * plan["qps"],
                                "-t", plan["depth"], "-s", plan["size_bytes"], "-D", "200ms")
                self.expect(run, {"goodput_bps": near(LINE_GOODPUT_BPS, 0.03)})
                self.assertEqual(resends(run), {})


if __name__ == "__main__":
    unittest.main()

"""tune and sweep on real verbs: Soft-RoCE keeps 129 packets unacknowledged, and asks for an ACK on every 66th."""
import unittest

import guest
from guest import harness


class Tune(guest.Case):
    options = ["--rtt", "100ms", "--rate", "100M", "--window", "129"]
    steps = {
        "write": "longhaul tune far -m 1024 --json",
        "read": "wan --rtt 40ms; longhaul tune far --op read -m 1024 --time 500ms --json",
        "budget": "longhaul tune far -m 1024 --max-qps 2 --budget 4 --json",
        "lost": """longhaul serve --port 18600 &>/dev/null & server=$!
                   listening 18600
                   mkfifo /run/progress
                   (grep -q -m 1 2/3 && kill -KILL $server; cat >/dev/null) </run/progress &
                   longhaul sweep far --port 18600 -m 1024 -q 1,2,3 --time 1 --json 2>/run/progress""",
        # Left to itself, TCP's window grows on some connections and not on others.
        "iwarp": "wan --iwarp --rtt 30ms --rate 50M; sysctl -q net.ipv4.tcp_rmem='4096 131072 131072'; "
                 "longhaul tune far --op send --time 2 --json",
    }

    def test_the_link_is_filled_and_the_window_found(self):
        result = self.result("write")
        self.expect(result, {"best.goodput_bps": (90e6, 93e6), "best.qps": (1, 16), "window_packets": (123, 135),
                             "before.goodput_bps": harness.near(10e6, 0.05), "limit": "link", "simulated": False})
        self.assertLessEqual(len(result["trials"]), 10)

    def test_reads_meet_the_same_window(self):
        self.expect(self.result("read"), {"best.goodput_bps": (90e6, 94e6), "window_packets": (123, 135)})

    def test_the_budget_ends_the_search_with_the_best_so_far(self):
        self.expect(self.result("budget"), {"best.goodput_bps": (9e6, 22e6)})
        self.assertLess(self.step("budget").seconds, 4.5)

    def test_a_sweep_keeps_its_points_when_the_server_is_lost(self):
        self.expect(self.result("lost", status=1), {"points.1.goodput_bps": harness.near(20e6, 0.1),
                                                    "points.2.mark": "failed"}, has=["run-failed"])

    def test_iwarp_has_a_window_of_bytes(self):
        # The link carries 49.3 Mb/s of payload. A trial of 1 s holds too few messages to be that exact.
        self.expect(self.result("iwarp"), {"best.goodput_bps": (45e6, 50e6), "window_packets": None},
                    has=["tcp-window"])


if __name__ == "__main__":
    unittest.main()

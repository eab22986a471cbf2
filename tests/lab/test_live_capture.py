"""Live capture of real Soft-RoCE traffic, which perftest makes."""
import unittest

import guest
import harness

# 40 messages of 64 packets. The step's output is that of the capture, which must be the last job started.
TRAFFIC = """
capture=$!
until [ -s {file} ]; do sleep 0.1; done
perftest="ib_write_bw -F -m 1024 -u 19 -n 40"
$perftest -d rxb >&2 & listening 18515
$perftest -d rxa 198.51.100.1 >&2
"""
INTERRUPT = "kill -INT $capture; wait $capture"
WINDOW = {"limit": "nic-window", "flows.0.window_packets": 129, "flows.0.rtt_ns": harness.near(50e6, 0.05),
          "flows.0.payload_bytes": 40 * 65536}


def during_traffic(options, file):
    return f"set -m; longhaul analyze --json {options} --write {file} &" + TRAFFIC.format(file=file) + INTERRUPT


class Live(guest.Case):
    options = ["--rtt", "50ms", "--no-server"]
    step_limit_s = 60
    time_limit_s = 300
    steps = {
        "netdev": during_traffic("--interface ea", "netdev.pcap"),
        "any": during_traffic("--interface any --filter 'udp port 4791'", "any.pcap"),
        "filtered": during_traffic("--interface ea --filter tcp", "filtered.pcap"),
        "silent": "longhaul analyze --json --interface ea --time 2",
        "no-interface": "longhaul analyze --interface nothing0 --time 1",
        "rdma-device": "longhaul analyze --interface rxa --time 1",
        "bad-filter": "longhaul analyze --interface ea --time 1 --filter 'udp prot 4791'",
        "full-disk": "mkdir /run/small; mount -t tmpfs -o size=64k none /run/small\n"
                     + during_traffic("--interface ea", "/run/small/full.pcap"),
        "removed": """
            ip link add gone type veth peer name gone-peer; ip link set gone up; ip link set gone-peer up
            ip address add 203.0.113.1/24 dev gone
            longhaul analyze --json --interface gone --write gone.pcap & capture=$!
            until [ -s gone.pcap ]; do sleep 0.1; done
            echo >/dev/udp/203.0.113.2/9; sleep 1
            ip link delete gone; wait $capture""",
    }

    def test_the_window_is_found_live_and_again_in_the_saved_file(self):
        live = self.result("netdev")
        self.expect(live, WINDOW | {"capture.dropped_packets": 0}, lacks=["capture-loss", "capture-truncated"])
        saved = self.json("analyze", self.folder / "netdev.pcap")
        self.expect(saved, WINDOW | {"capture.packets": live["capture"]["packets"]})

    def test_any_sees_each_packet_at_both_ends(self):
        self.expect(self.result("any"), WINDOW, has=["capture-duplicates"], lacks=["loss"])

    def test_the_filter_is_applied(self):
        self.expect(self.result("filtered"), {"capture.packets": (10, 200), "capture.rdma_packets": 0})

    def test_silence_ends_on_time_and_says_what_works(self):
        self.assertIn("ibdump", str(harness.finding(self.result("silent"), "no-rdma")))
        self.assertTrue(2 <= self.step("silent").seconds < 4, self.step("silent").seconds)

    def test_what_cannot_be_captured_is_refused_with_a_remedy(self):
        for name, says in {"no-interface": "(?s)nothing0.*ip link", "rdma-device": "rdmasniff",
                           "bad-filter": "(?s)udp prot 4791.*pcap-filter", "full-disk": "No space left"}.items():
            with self.subTest(name):
                self.assertRegex(self.step(name, status=1).stderr, says)

    def test_what_came_before_the_interface_went_is_kept(self):
        self.expect(self.result("removed"), {"capture.packets": (1, 100)}, has=["capture-truncated"])


if __name__ == "__main__":
    unittest.main()

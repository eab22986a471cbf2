"""bw and lat on real verbs: Soft-RoCE over 50 ms, and software iWARP."""
import struct
import unittest

import guest
from harness import near

OPERATIONS = [(op, way) for op in ("write", "read", "send") for way in ("verbs", "rdma_cm")]

# Four messages of 4 KiB each 50 ms are 2.62 Mb/s: a known rate, and little work for the guest.
SMALL = "-m 1024 -s 4K -t 4 -D 1 --json"
SMALL_BPS = 4 * 4096 * 8 / 0.05

STAND_IN_SSH = """
mkdir -p bin
printf '#!/bin/sh\\nexec sh -c "$4"\\n' >bin/ssh
chmod +x bin/ssh
export PATH=$PWD/bin:$PATH
"""

# As a site puts RDMA in its lossless class. The setting outlives its folder.
DEFAULT_TOS = """
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
default_tos() {
    mkdir /sys/kernel/config/rdma_cm/rxa && echo "$1" >/sys/kernel/config/rdma_cm/rxa/ports/1/default_roce_tos
    rmdir /sys/kernel/config/rdma_cm/rxa
}
default_tos 104
trap 'default_tos 0' EXIT
"""
CLASSES = {"verbs": ("", 104), "rdma_cm": ("-R", 104), "none": ("-R --tos 0", 0)}

AS_NOBODY = "chmod a+rw /dev/infiniband/*; setpriv --reuid 65534 --clear-groups --regid 65534"


def frames(path):
    data, at = path.read_bytes(), 24
    while at < len(data):
        length = struct.unpack_from("<I", data, at + 8)[0]
        yield data[at + 16:at + 16 + length]
        at += 16 + length


class SoftRoce(guest.Case):
    options = ["--rtt", "50ms"]
    steps = {
        "one": "longhaul bw far -m 1024 --capture one.pcap --json",
        "analysis": "longhaul analyze one.pcap --json",
        "four": "longhaul bw far -m 1024 -q 4 -D 0.7 --json",
        **{op + way: f"longhaul bw far --op {op} {'-R' * (way == 'rdma_cm')} --verify {SMALL}"
           for op, way in OPERATIONS},
        "both": f"longhaul bw far6 -b --op send -q 3 --threads 2 {SMALL}",
        "reverse": f"longhaul bw far6 --reverse -R --op read -o 2 {SMALL}",
        "marked": f"longhaul bw far6 -q 2 -R --tos 104 --flow-label 0x12345 --capture marked.pcap {SMALL}",
        **{f"class {name}": DEFAULT_TOS + f"longhaul bw far -q 4 {options} --capture {name}.pcap {SMALL}"
           for name, (options, _) in CLASSES.items()},
        "strict": f"longhaul bw far --no-relaxed-ordering --verify {SMALL}",
        "partition": "longhaul bw far --pkey-index 1",
        "paced": "longhaul bw far -s 4K --rate-limit 1M -D 1 --json",
        "full": "wan --rate 8M; longhaul bw far -m 1024 -s 16K -t 6 -D 1.5 --json",
        "uc": "wan --forward-loss 10%; longhaul bw far --uc -m 1024 --rate-limit 8M -D 1 --json",
        "black hole": "wan --hop-mtu 1500; longhaul bw far -R -s 4K -t 4 -D 1 --json",
        "huge pages": f"! longhaul bw far --hugepages {SMALL} && sysctl -q vm.nr_hugepages=2 && "
                      f"longhaul bw far --hugepages {SMALL}",
        "memlock": "install -m 600 -o 65534 $XDG_CONFIG_HOME/longhaul/key /run/nobody.key; ulimit -l 1024\n"
                   f"{AS_NOBODY} longhaul bw far -s 8M --key-file /run/nobody.key",
        "stranger": "XDG_CONFIG_HOME=/run/stranger longhaul bw far",
        "refused capture": "cp one.pcap old.pcap; longhaul bw far --hugepages -s 64M --capture old.pcap",
        "ssh": STAND_IN_SSH + f"longhaul bw --ssh me@far -p 18600 {SMALL}",
        **{"lat " + op: f"longhaul lat far --op {op} -s 2,8K -n 5 --json" for op in ("write", "read", "send")},
        "outage": "wan --rtt 10ms; (sleep 2; outage 300ms) & longhaul lat far -D 4 --json",
        **{f"many {way}": f"wan --rtt 1s; longhaul bw far {way} -q 1024 -s 2 -t 1 -n 1 --json" for way in ("", "-R")},
    }

    def test_one_qp_is_held_by_the_window_and_four_lift_it(self):
        one = self.result("one")
        self.expect(one, {"goodput_bps": near(20.3e6, 0.03), "limit": "nic-window", "window_packets": (128, 130),
                          "rtt_ns": near(50e6, 0.01), "simulated": False, "capture.limit": "nic-window",
                          "directions.0.cpu_fraction": (0, 0.1), "ends.client.device": "rxa",
                          "ends.server.device": "rxb"},
                    lacks=["loss", "early-resend", "path-mtu"])
        self.expect(self.result("analysis"), {"limit": "nic-window", "flows.0.window_packets": (128, 130)})
        self.assertGreaterEqual(self.result("four")["goodput_bps"], 3.8 * one["goodput_bps"])
        self.assertRegex(self.step("one").stderr, r"Mb/s +round trip +50.* in flight")

    def test_each_operation_over_each_way_of_connecting(self):
        for op, way in OPERATIONS:
            with self.subTest(op=op, way=way):
                self.expect(self.result(op + way),
                            {"goodput_bps": near(SMALL_BPS, 0.03), "limit": "send-queue", "settings.connected_by": way,
                             "directions.0.checked_messages": (70, 90), "directions.0.corrupt_messages": 0},
                            lacks=["loss"])

    def test_the_server_posts_too_over_ipv6(self):
        self.expect(self.result("both"), {"directions.0.goodput_bps": near(3 * SMALL_BPS, 0.03),
                                          "directions.1.goodput_bps": near(3 * SMALL_BPS, 0.03),
                                          "ends.client.framing": "roce2-ipv6", "settings.threads": 2})
        self.expect(self.result("reverse"), {"goodput_bps": near(SMALL_BPS / 2, 0.03), "limit": "read-depth"})

    def test_the_marking_and_the_mtu_reach_the_wire_through_rdma_cm(self):
        self.step("marked")
        data = [frame for frame in frames(self.folder / "marked.pcap") if frame[62] == 0x07]  # WRITE middle
        self.assertEqual({frame[14:20].hex() for frame in data}, {f"66800000{8 + 12 + 1024 + 4:04x}"})
        # Soft-RoCE leaves the label out of the header, but folds it into the UDP source port as NICs do.
        self.assertEqual({frame[54:56].hex() for frame in data}, {f"{0xc000 | 0x2345 ^ 0x4:x}"})

    def test_both_ways_of_connecting_take_the_sites_class_and_spread_their_qps(self):
        for name, (_, tos) in CLASSES.items():
            with self.subTest(name):
                self.expect(self.result(f"class {name}"), {"settings.tos": tos})
                captured = list(frames(self.folder / f"{name}.pcap"))
                data, acks = ([frame for frame in captured if frame[42] == opcode] for opcode in (0x07, 0x11))
                self.assertEqual([{frame[15] for frame in kind} for kind in (data, acks)], [{tos}, {tos}])
                self.assertEqual({frame[34:36].hex() for frame in data}, {"c001", "c002", "c003", "c004"})

    def test_memory_has_relaxed_ordering_unless_that_is_turned_off(self):
        self.expect(self.result("writeverbs"), {"settings.relaxed_ordering": True})
        self.expect(self.result("strict"), {"settings.relaxed_ordering": False, "directions.0.corrupt_messages": 0})

    def test_ethernet_has_no_partitions(self):
        self.assertIn("rxa is no InfiniBand port", self.step("partition", 1).stderr)

    def test_a_pace_and_a_full_link_are_not_taken_for_a_window(self):
        self.expect(self.result("paced"), {"goodput_bps": near(1e6, 0.02), "limit": "sender"})
        self.expect(self.result("full"), {"goodput_bps": near(8e6 * 1024 / 1107, 0.02), "limit": "link"})

    def test_uc_counts_the_loss(self):
        self.expect(self.result("uc"), {"goodput_bps": near(7.2e6, 0.06), "directions.0.loss_fraction": (0.06, 0.14)})

    def test_an_mtu_black_hole(self):
        self.expect(self.result("black hole"), {"path_mtu": 1024, "goodput_bps": near(SMALL_BPS, 0.03)},
                    has=["path-mtu"])

    def test_memory_that_cannot_be_had_is_asked_for(self):
        self.assertIn("vm.nr_hugepages=1", self.step("huge pages").stderr)
        self.expect(self.result("huge pages"), {"settings.hugepages": True})
        self.assertRegex(self.step("memlock", 1).stderr, r"(?s)pins about 8.*limit is 1 MiB.*ulimit -l 9216")

    def test_ssh_does_the_whole_job(self):
        self.expect(self.result("ssh"), {"goodput_bps": near(SMALL_BPS, 0.03), "host": "far"})

    def test_latency_is_the_whole_round_trip(self):
        for op in "write", "read", "send":
            self.expect(self.result("lat " + op),
                        {"rtt_ns.min": near(50e6, 0.01), "points.1.rtt_ns.p50": near(50e6, 0.01)})

    def test_a_client_without_the_key_is_told_how_to_pair(self):
        self.assertIn("| longhaul pair", self.step("stranger", 1).stderr)

    def test_a_refused_run_leaves_the_old_capture(self):
        self.assertIn("huge", self.step("refused capture", 1).stderr)
        self.assertTrue((self.folder / "old.pcap").read_bytes() == (self.folder / "one.pcap").read_bytes())
        self.assertEqual(list(self.folder.glob("*.part")), [])

    def test_an_outage_shows_in_the_latency(self):
        result = self.result("outage")
        self.expect(result, {"rtt_ns.p50": near(10e6, 0.02), "rtt_ns.max": (300e6, 650e6)})
        stall = guest.harness.finding(result, "stall")
        self.assertEqual(stall["evidence"]["timer"], "ack-timeout")
        self.assertLessEqual(stall["evidence"]["least_outage_ns"], 300e6)
        self.assertIn("with its recovery", stall["summary"])

    def test_connecting_many_qps_takes_a_few_round_trips(self):
        self.expect(self.result("many "), {"setup_ns": (1e9, 3e9), "directions.0.completed_messages": 1024})
        self.expect(self.result("many -R"), {"setup_ns": (2e9, 7e9), "directions.0.completed_messages": 1024})


class Iwarp(guest.Case):
    options = ["--rtt", "50ms", "--iwarp"]
    steps = {
        **{op: f"longhaul bw far --op {op} {'--verify' * (op != 'write')} -s 4K -t 4 -D 1 --json"
           for op in ("write", "read", "send")},
        "both": "longhaul bw far6 -b -q 2 -s 4K -t 4 -D 1 --json",
        "lat": "longhaul lat far -n 5 --json",
        "uc": "longhaul bw far --uc --rate-limit 1M",
        # Last, since it leaves 30 ports to pick from, and TCP has five of those.
        "taken ports": "for i in {1..5}; do longhaul serve -p $((40000 + 6 * i - 1)) &>/dev/null & done; "
                       "listening 40029; sysctl -q net.ipv4.ip_local_port_range='40000 40029'; "
                       "longhaul bw far -q 16 --threads 4 -s 2 -n 1 --json; kill $(jobs -p)",
    }

    def test_rdma_cm_is_chosen_and_a_message_counts_once_it_has_arrived(self):
        for op in "write", "read", "send":
            with self.subTest(op=op):
                self.expect(self.result(op), {"goodput_bps": near(SMALL_BPS, 0.03), "limit": "send-queue",
                                              "settings.connected_by": "rdma_cm", "ends.client.framing": "iwarp"},
                            lacks=["corrupt"])
        self.expect(self.result("both"), {"goodput_bps": near(4 * SMALL_BPS, 0.03)})
        self.expect(self.result("lat"), {"rtt_ns.min": near(50e6, 0.01)})

    def test_the_jitter_is_the_round_trip_less_its_minimum(self):
        point = self.result("lat")["points"][0]
        for figure in "p50", "mean", "p99":
            self.assertAlmostEqual(point["above_min_ns"][figure], point["rtt_ns"][figure] - point["rtt_ns"]["min"],
                                   delta=1)
        self.assertLessEqual(point["above_min_ns"]["p50"], 2 * point["above_min_ns"]["mean"])  # Markov's inequality

    def test_a_port_that_tcp_has_taken_is_passed_over(self):
        self.expect(self.result("taken ports"), {"directions.0.completed_messages": 16})

    def test_it_has_no_uc(self):
        self.assertIn("no UC", self.step("uc", 1).stderr)


if __name__ == "__main__":
    unittest.main()

"""doctor on real devices. perftest makes the traffic, as an application would."""
import unittest

import guest
from guest import harness

WATCH = """
wan --rtt 10ms --forward-loss {loss}
mkfifo /run/notes{name}
longhaul doctor --watch --json 2>/run/notes{name} & doctor=$!
exec 3</run/notes{name}
read -r <&3
cat <&3 >&2 &
ib_write_bw -d rxb -F -m 1024 -n 20 >/dev/null & listening 18515 $!
ib_write_bw -d rxa -F -m 1024 -n 20 far >/dev/null
kill $doctor
wait $doctor
"""


class RealDevices(guest.Case):
    options = ["--window", "129", "--no-server"]
    steps = {
        "plain": "longhaul doctor far --json --save good.json",
        "ipv6": "longhaul doctor far6 --json",
        "clean": WATCH.format(name=1, loss="0"),
        "lossy": WATCH.format(name=2, loss="2%"),
        "user": "ulimit -l 1024; chmod a+rw /dev/infiniband/*; setpriv --reuid 65534 --clear-groups --regid 65534 "
                "longhaul doctor --rate 10G --rtt 50ms --json",
        "vlan": """ip link add link ea name ea.7 mtu 1500 type vlan id 7; ip addr add 203.0.113.1/24 dev ea.7
                   ip link set dev ea.7 up
                   until grep -qs cb00:7101 /sys/class/infiniband/rxa/ports/1/gids/?; do sleep 0.1; done
                   longhaul doctor 203.0.113.9 --json; ip link del dev ea.7""",
        "changed": """wan --link-mtu 1500; tc qdisc add dev ea root netem delay 1ms
                      longhaul doctor --compare good.json --json; tc qdisc del dev ea root""",
        "iwarp": "wan --iwarp; longhaul doctor far --rate 10G --rtt 50ms --json",
        "down": "ip link set dev ea down; longhaul doctor -d rxa --json",
    }

    def test_the_devices_their_limits_and_the_gid_for_a_peer(self):
        self.expect(self.result("plain"), {
            "devices.0.name": "rxa", "devices.0.software": True, "devices.0.pcie.generation": None,
            "ports.0.state": "active", "ports.0.mtu": 4096, "ports.0.netdev": "ea", "ports.0.rate_bps": None,
            "limits.0.max_read_depth": 128, "peer.gid.device": "rxa", "peer.gid.address": "192.0.2.1",
            "peer.routed": True, "findings.0.id": "peer"})
        self.expect(self.result("ipv6"), {"peer.gid.address": "2001:db8:a::1", "peer.gid.type": "roce2"})

    def test_counters_move_under_loss_and_only_then(self):
        clean, lossy = self.result("clean"), self.result("lossy")
        self.assertIn("sent_pkts", [row["name"] for row in clean["watch"]["counters"]])
        self.expect(clean, {"findings": []})
        moved = {(row["device"], row["name"]) for row in lossy["watch"]["counters"]}
        self.assertLessEqual({("rxa", "completer_retry_err"), ("rxb", "out_of_seq_request")}, moved)
        self.expect(lossy, has=["loss"])
        self.assertRegex(self.step("lossy").stderr, r"rxb +out_of_seq_request \+\d+: a packet")

    def test_without_root_it_sees_the_memlock_limit_and_the_read_depth(self):
        result = self.result("user")
        self.expect(result, {"host.memlock_bytes": 1 << 20, "ports.0.counters.sent_pkts": (1000, 1e6)},
                    has=["memlock", "device-limit"])
        self.assertEqual(harness.finding(result, "memlock")["evidence"]["needed_bytes"], 62.5e6)

    def test_a_vlan_has_its_own_gid_and_mtu(self):
        self.expect(self.result("vlan"), {"peer.gid.netdev": "ea.7", "peer.gid.address": "203.0.113.1"},
                    has=["path-mtu"])

    def test_a_changed_host_is_shown(self):
        result = self.result("changed")
        self.expect(result, has=["changed", "mtu", "netem"])
        self.assertIn({"subject": "rxa/1", "what": "RDMA MTU", "before": "4096", "now": "1024", "suspect": True},
                      result["changes"])

    def test_iwarp_needs_tcp_buffers(self):
        self.expect(self.result("iwarp"), {"ports.0.protocol": "iwarp", "peer.gid.device": "siwa",
                                           "peer.on_route": True}, has=["tcp-buffers"])

    def test_a_port_that_is_down(self):
        self.expect(self.result("down"), {"findings.0.id": "port-down", "findings.0.severity": "error"})


if __name__ == "__main__":
    unittest.main()

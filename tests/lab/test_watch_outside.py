"""watch with no COMMAND, beside programs that already run and the kernel's NVMe over Fabrics."""
import json
import re
import unittest

import guest
import harness
from harness import near

AS_NOBODY = "setpriv --reuid 65534 --clear-groups --regid 65534"
WATCH = "longhaul watch --pid $client --json"
UNTIL_BUSY = "until rdma resource show qp link rxa | grep -q 'RC state RTS'; do sleep 0.05; done"


def beside_perftest(test, *watches, link=""):
    """perftest's own figure goes to standard error. With -e it sleeps, which is quicker in the lab than spinning."""
    shared = f"{test} -F -m 1024 --report_gbits"
    return f"""{link and "wan " + link}
        {shared} -d rxb >/dev/null & server=$!
        listening 18515
        {shared} -d rxa --output bandwidth 198.51.100.1 >&2 & client=$!
        {UNTIL_BUSY}
        {" & ".join(watches or [WATCH])} &
        wait"""


def beside_bw(options, link=""):
    """A program whose command line watch cannot read. Its result goes to standard error."""
    return f"""{link and "wan " + link}
        longhaul bw far -m 1024 -D 4.5 --quiet --json {options} >&2 & client=$!
        sleep 2  # until bw has connected and timed the path, in which time its QP is rightly seen to idle
        {WATCH} --time 3
        wait"""


NVME = """
set -e
modprobe -a nvmet-rdma nvme-rdma
modprobe null_blk gb=1
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
(
    cd /sys/kernel/config/nvmet
    mkdir subsystems/disk subsystems/disk/namespaces/1 ports/1
    echo 1 >subsystems/disk/attr_allow_any_host
    echo -n /dev/nullb0 >subsystems/disk/namespaces/1/device_path
    echo 1 >subsystems/disk/namespaces/1/enable
    for setting in trtype=rdma adrfam=ipv4 traddr=198.51.100.1 trsvcid=4420; do
        echo "${setting#*=}" >"ports/1/addr_${setting%=*}"
    done
    ln -s "$PWD/subsystems/disk" ports/1/subsystems/
)
nvme connect -t rdma -n disk -a 198.51.100.1 -s 4420 -q nqn.2014-08.org.example:lab >&2
until [[ -e /dev/nvme0n1 ]]; do sleep 0.1; done
LC_ALL=C dd if=/dev/nvme0n1 of=/dev/null bs=4M count=6 iflag=direct 2>nvme.dd &
longhaul watch --time 3 -d rxa --rtt 50ms --json >nvme-host.json &
longhaul watch --time 3 --rtt 50ms --json
wait
nvme disconnect -n disk >&2
"""

# Each step, and what limits it. Those that are unread have a command line that says nothing to watch.
CASES = {
    "window": (beside_perftest(
        "ib_send_bw -e -u 19 -n 60", WATCH,
        f"{AS_NOBODY} longhaul watch --time 2.5 --json >nobody.json",
        "longhaul watch --pid $server --json >server.json",
        "longhaul watch --time 2.5 --peer near6 --json >other-peer.json",
        "longhaul watch --time 2.5 --prometheus --html watch.html --save saved.json >watch.prom",
        "longhaul doctor --watch --time 2.5 --json >doctor.json",
        "TERM=xterm script -qec 'longhaul watch --time 2.5' /dev/null >terminal.txt"), "nic-window"),
    "send queue": (beside_perftest("ib_send_bw -e -u 19 -t 8 -s 4K -n 280"), "send-queue"),
    "read depth": (beside_perftest("ib_read_bw -e -u 19 -o 2 -s 16K -n 70"), "read-depth"),
    "short timeout": (beside_perftest("ib_send_bw -e -u 14 -n 60"), "nic-window"),
    "full link": (beside_perftest("ib_send_bw -e -u 19 -n 60", link="--rtt 10ms --rate 10M"), "link"),
    "loss": (beside_perftest("ib_send_bw -e -u 14 -n 100", link="--rtt 20ms --forward-loss 1%"), "loss"),
    "unread window": (beside_bw("-q 4 -R"), "nic-window"),
    "unread read": (beside_bw("--op read -o 2 -s 16K"), "read-depth"),
    "unread paced": (beside_bw("-s 16K --rate-limit 3M"), "sender"),
    "unread link": (beside_bw("-q 4", link="--rtt 20ms --rate 20M"), "link"),
}


class Outside(guest.Case):
    options = ["--rtt", "100ms", "--rate", "100M", "--window", "129"]
    steps = {
        # The clock leaps while the guest first reads a program from the host.
        "warm": "for tool in ib_{write,send,read}_bw rdma script setpriv nvme dd; do $tool --help; done &>/dev/null;:",
        "idle": "longhaul watch --time 0.5 --json",
        **{name: step for name, (step, _) in CASES.items()},
        "mixed sizes": beside_bw("-s 64 -t 16"),  # a twentieth of the packets are its pings, on another QP
        "dead path": "longhaul bw far -m 1024 -u 14 -D 4 --quiet &>/dev/null & sleep 1.5; outage 2s & sleep 0.2\n"
                     "longhaul watch --time 1.5 --json; wait",
        "nvme": "wan --rtt 50ms\n" + NVME,
        "iwarp": beside_bw("-s 4K -t 8", link="--iwarp"),
    }

    def saved(self, name):
        return harness.validate(json.loads((self.folder / name).read_text()))

    def own_goodput_bps(self, name):
        said = self.step(name).stderr
        return json.loads(said)["goodput_bps"] if said.startswith("{") else float(said.split()[-1]) * 1e9

    def assert_fits(self, result, truth):
        self.assertIn(truth, result["candidates"] or [result["limit"]], result["summary"])

    def test_the_truth_fits_and_the_rate_is_the_programs_own(self):
        for name, (_, truth) in CASES.items():
            with self.subTest(name):
                result = self.result(name)
                self.assert_fits(result, truth)
                self.expect(result, {"goodput_bps": near(self.own_goodput_bps(name), 0.1)})
                self.assertNotIn("unknown messages", result["summary"])

    def test_perftests_limits_are_named(self):
        for name in "window", "send queue", "read depth", "short timeout", "full link":
            with self.subTest(name):
                self.expect(self.result(name), {"limit": CASES[name][1], "qps.0.mtu": 1024}, lacks=["loss"])
        self.expect(self.result("window"), {"qps.0.command": "ib_send_bw", "qps.0.peer": "198.51.100.1",
                                            "qps.0.packets_per_second": near(128 / 0.1056, 0.05),
                                            "rtt_ns": near(100e6, 0.02), "confidence": "high"})
        self.expect(self.result("short timeout"), {}, has=["early-resend"])
        self.expect(self.result("loss"), {}, has=["loss"])

    def test_the_steps_tell_a_paced_sender_from_a_cap(self):
        self.expect(self.result("unread paced"), {"limit": "sender"}, lacks=["loss"])
        for result in map(self.result, ("unread window", "unread read")):
            self.assertFalse({"sender", "link", "loss"} & {result["limit"], *result["candidates"]})

    def test_packets_of_unknown_size_give_a_range_and_candidates(self):
        result = self.result("mixed sizes")
        self.expect(result, {"goodput_bps": None, "qps.0.packets_per_second": near(160, 0.1)})
        bounds = result["qps"][0]["goodput_range_bps"]
        self.assertTrue(bounds["low"] <= self.own_goodput_bps("mixed sizes") <= bounds["high"], bounds)
        self.assert_fits(result, "send-queue")

    def test_a_stranger_finds_the_round_trip_from_the_steps(self):
        result = self.saved("nobody.json")
        self.expect(result, {"limit": "nic-window", "qps.0.peer": None, "rtt_ns": near(100e6, 0.05)})
        self.assertEqual(len(result["qps"]), 1)  # the server's QP has the same traffic

    def test_filters(self):
        server = self.saved("server.json")
        self.expect(server, {"qps.0.role": "responder", "qps.0.device": "rxb", "goodput_bps": near(9.93e6, 0.05)})
        self.assert_fits(server, "nic-window")
        self.expect(self.saved("other-peer.json"), {"qps": []}, has=["no-qp"])
        self.expect(self.result("idle"), {"qps": [], "limit": "unknown"}, has=["no-qp"])

    def test_every_form(self):
        self.assertRegex((self.folder / "watch.prom").read_text(), r'longhaul_limit\{.*limit="nic-window"\} 1')
        self.assertIn("ib_send_bw", (self.folder / "watch.html").read_text())
        self.expect(self.saved("saved.json"), {"limit": "nic-window"})
        plain = re.sub(r"\x1b\[\d+m", "", (self.folder / "terminal.txt").read_text())
        _, table, report = plain.split("\x1b[H\x1b[J")
        self.assertRegex(table, r"(?s)1 busy of 2.*ib_send_bw +198.51.100.1 +1 .*Mb/s.*nic-window.*use \d+.QPs")
        self.assertIn("The NIC's window is the limit", report)

    def test_the_doctor_says_the_same(self):
        result = self.saved("doctor.json")
        self.expect(result, {"watch.traffic.limit": "nic-window"})
        self.assertIn("The NIC's window is the limit", result["summary"])

    def test_resends_to_a_dead_peer_are_no_goodput(self):
        self.expect(self.result("dead path"), {"limit": "unreachable", "goodput_bps": 0})

    def test_nvme_gets_remedies_in_its_own_settings_at_both_ends(self):
        size, seconds = re.search(r"(\d+) bytes.* ([\d.]+) s,", (self.folder / "nvme.dd").read_text()).groups()
        for result, module in (self.result("nvme"), "nvmet_rdma"), (self.saved("nvme-host.json"), "nvme_rdma"):
            with self.subTest(module):
                self.expect(result, {"qps.0.command": module, "qps.0.pid": None,
                                     "goodput_bps": near(8 * int(size) / float(seconds), 0.1)})
                self.assert_fits(result, "nic-window")
                self.assertIn("nvme connect", json.dumps(result["findings"][0]["remedies"]))

    def test_iwarp_has_no_psns_and_gets_the_ports_rate(self):
        result = self.result("iwarp")
        self.expect(result, {"goodput_bps": near(self.own_goodput_bps("iwarp"), 0.1), "qps.0.qp": None,
                             "qps.0.peer": "198.51.100.1", "rtt_ns": near(100e6, 0.02)}, has=["no-psn"])
        self.assert_fits(result, "send-queue")


if __name__ == "__main__":
    unittest.main()

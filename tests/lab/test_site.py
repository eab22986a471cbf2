"""`longhaul mesh` and `accept` on real verbs, started through Debian's sshd and Slurm.

The guest's time goes into packets and logins, so the link is slow and most steps have two pairs.
"""
import pathlib
import unittest

import guest
from harness import finding, near

UNPACKED = pathlib.Path(guest.harness.PROGRAM).parent / "unpacked"  # where tools/check puts the servers
RTT_NS = 100e6
FULL_BPS = 8e6 * 4096 / (4096 + 82)
SMALL = "-s 4K -t 2 -D 2 --json"
SMALL_BPS = 2 * 4096 * 8 / 0.1

TO_TWO = "--to b1=far,b2=far"
NOTED = f"longhaul mesh --from a1,a2 {TO_TWO} {SMALL} --ssh-program /run/site/noted"

STEPS = {
    "site": "make_site; start_sshd; start_slurm",
    "four": "longhaul mesh --from 'a[1-4]' --to b1=far,b2=far,b3=far,b4=far --rate 8M -s 4K -t 8 --json; none_left 0",
    "slurm": f"""printf 'a1 # first\\r\\n\\r\\na2\\r\\n' >from
                 without_ssh_to_senders salloc -N 2 longhaul mesh --from-file from {TO_TWO} --pattern all-to-all {SMALL}
                 none_left 0""",
    "two nics": f"longhaul mesh --from a1 -d rxa,rxb --to b1/rxb=far,b1/rxa=far -p 19000 {SMALL}",
    "missing": f"""longhaul mesh --from 'a[1-4]' --to b1=far,127.0.2.9=far,b3=far,b4=far {SMALL} --timeout 10 \\
                   --ssh-program /run/site/faulty --fail-on pair-failed""",
    "dies": f"{NOTED} -D 8 & await_traffic; kill -KILL $(</run/site/127.0.1.2.pid); wait $!; none_left 0",
    "hangs": f"""{NOTED} -D 14 & await_traffic
                 agent=$(</run/site/127.0.2.1.pid); kill -STOP $agent; wait $!; kill -CONT $agent; none_left 5""",
    "ctrl-c": f"set -m; {NOTED} -D 60 & await_traffic; kill -INT -$!; wait $! || echo status $?; none_left 0",
    "killed in slurm": f"""salloc -N 2 bash -ec '. ./site.sh
                           {NOTED} -D 60 & await_traffic; kill -KILL $!; none_left 10'""",
    "accept mesh": "wan --rate 3M; longhaul accept --from 'a[1-2]' --to b1=far -R --rate 3M -s 4K --soak 4 --json",
    "accept pair": """wan --rate 3M
                      longhaul accept far --ssh b1 --ssh-program /run/lab/bin/longhaul --rate 3M --soak 4 --json""",
    "accept lost": """longhaul serve --port 18600 &>/dev/null & server=$!
                      listening 18600
                      mkfifo progress
                      (grep -q -m 1 Reverse: && kill -KILL $server; cat >/dev/null) <progress &
                      trap 'rm progress' EXIT
                      longhaul accept far --port 18600 --rate-limit 1M -s 4K --json 2>progress""",
}


class Site(guest.Case):
    options = ["--rtt", "100ms", "--rate", "8M", "--no-server"]
    files = [pathlib.Path(__file__).with_name("site.sh")]
    steps = {name: f"set -e; UNPACKED='{UNPACKED}'; . ./site.sh; {line}" for name, line in STEPS.items()}

    @classmethod
    def setUpClass(cls):
        assert (UNPACKED / "usr/sbin/sshd").exists(), "sshd and Slurm are not unpacked: run tools/check lab"
        super().setUpClass()

    def setUp(self):
        self.step("site")

    def checks(self, name, status=0):
        return {check["id"]: check for check in self.result(name, status)["checks"]}

    def test_four_pairs_fill_the_link_and_share_it(self):
        self.expect(self.result("four"),
                    {"goodput_bps": near(FULL_BPS, 0.03), "limit": "link", "simulated": False,
                     "fairness_fraction": (0.98, 1), "rtt_ns": near(RTT_NS, 0.03),
                     "start_skew_ns": (0, RTT_NS),
                     "pairs.3.from": "a4", "pairs.3.to_device": "rxb", "pairs.3.limit": "link"},
                    lacks=["slow-host", "hash-collision", "pair-failed"])

    def test_a_shared_port_s_counters_are_the_sum_s_and_no_pair_s(self):
        self.expect(self.result("four"), {"loss_fraction": 0, "pairs.0.loss_fraction": None})

    def test_patterns_and_devices(self):
        for name, pairs in (("slurm", 4), ("two nics", 2)):
            with self.subTest(name):
                mesh = self.result(name)
                self.expect(mesh, {"goodput_bps": near(2 * SMALL_BPS, 0.07), "limit": "send-queue", "failed_pairs": 0})
                self.assertEqual(len(mesh["pairs"]), pairs)
        self.assertEqual([(pair["from_device"], pair["to_device"]) for pair in self.result("two nics")["pairs"]],
                         [("rxa", "rxb"), ("rxb", "rxa")])

    def test_hosts_that_do_not_start_cost_only_their_pairs(self):
        mesh = self.result("missing", status=3)
        self.expect(mesh, {"goodput_bps": near(SMALL_BPS, 0.07), "failed_pairs": 3, "pairs.1.goodput_bps": None})
        for pair, says in zip(mesh["pairs"][1:], ("Connection refused", "on b3 within 10 s", "not found on b4")):
            self.assertIn(says, pair["error"])

    def test_the_others_run_again_without_a_host_that_is_lost_in_mid_run(self):
        for name, lost, says in (("dies", 1, "a2 was lost"), ("hangs", 0, "b1 has been silent for 10 s")):
            with self.subTest(name):
                mesh = self.result(name)
                self.expect(mesh, {"goodput_bps": near(SMALL_BPS, 0.07), f"pairs.{lost}.goodput_bps": None})
                self.assertIn(says, finding(mesh, "pair-failed")["summary"])

    def test_no_process_outlives_an_interrupt_or_a_kill(self):
        self.assertIn("status 1", self.step("ctrl-c").stdout)
        self.assertIn("interrupted before", self.step("ctrl-c").stderr)
        self.step("killed in slurm")

    def test_a_healthy_link_is_accepted(self):
        for name in ("accept pair", "accept mesh"):
            with self.subTest(name):
                rates = {f"rate-{way}.measured_bps": (2.65e6, 3e6) for way in ("forward", "reverse", "both")}
                self.expect(self.checks(name), {"hosts.passed": True, "loss.passed": True, **rates,
                                                "rtt.measured_ns": near(RTT_NS, 0.02)})
        self.expect(self.result("accept mesh"), {"pattern": "many-to-one", "runs.0.connected_by": "rdma_cm"})

    def test_a_server_that_is_lost_fails_the_link_and_keeps_what_was_measured(self):
        self.expect(self.checks("accept lost", status=3), {"rate-forward.passed": True, "rate-reverse.passed": False,
                                                           "soak.passed": False, "soak.measured_bps": None})


if __name__ == "__main__":
    unittest.main()

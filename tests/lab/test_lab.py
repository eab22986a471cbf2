"""The lab's own promises, in one boot: its streams, its status, its folder, and the link that it was asked for."""
import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest

from guest import harness

SCRIPT = r"""
rtt() { busybox ping -q -c 1 -W 2 "$@" | sed -n 's|.* = \([0-9.]*\)/.*|\1|p'; }
lost() { busybox ping -q -c 20 -i 0.01 -W 1 "$@" | sed -n 's|.* \([0-9]*\)% packet loss|\1|p'; }
say() { echo "$1 ${2:-none}"; }
say word "$1"
start_us() { local from=${EPOCHREALTIME//[.,]}; sleep 0; echo $((${EPOCHREALTIME//[.,]} - from)); }
say start_us "$(for _ in {1..10}; do start_us; done | sort -n | head -n 1)"
say ipv4 "$(rtt far)"
say ipv6 "$(rtt far6)"
say large "$(rtt -s 8000 far)"
wan --return-rate 0
say large_one_way "$(rtt -s 8000 far)"
wan --rate 0 --rtt 10ms
say changed "$(rtt -s 8000 far)"
wan --hop-mtu 1500
say hop_small "$(rtt -s 1400 far)"
say hop_large "$(rtt -s 1600 far)"
say hop_rdma "$(longhaul bw far6 -n 5 --json | sed -n 's/^ "path_mtu": \([0-9]*\).*/\1/p')"
wan --reset --return-loss 100%
say lossy "$(lost far)"
wan --reset
say reset "$(rtt far)"
outage 3s & sleep 0.5
say outage "$(lost far6)"
wait
say after_outage "$(lost far)"
wan --rtt 10s --rate 10T
say limits "$(tc -n wan qdisc show dev wb)"
wan --netem nonsense 2>/dev/null
say bad_netem $?
wan --rtt 50ms --rate 100M
say tour "$(story | grep '^One QP got')"
wan --iwarp
say devices "$(cd /sys/class/infiniband && echo *)"
listening 18525
say server $?
touch /usr/forbidden 2>/dev/null
say host_files $?
echo kept >'a file'
sleep 1000 &
echo 'to standard error' >/dev/stderr
exit 7
"""


class Promises(harness.Case):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="a lab, with 'odd' $names ", dir="/tmp")
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = scratch.name
        program = shutil.copy(harness.PROGRAM, os.path.join(cls.folder, "longhaul"))
        shutil.copy(pathlib.Path(harness.PROGRAM).with_name("liblonghaul-preload.so"), cls.folder)  # for boost
        cls.done = subprocess.run(
            [program, "lab", "--rtt", "40ms", "--rate", "1M", "--window", "129", "--time-limit", "600", "--",
             "bash", "-c", SCRIPT, "script", "--json 'a b' $HOME"],
            cwd=cls.folder, env=harness.environment(TMPDIR=cls.folder), capture_output=True, text=True)
        cls.said = dict(re.findall(r"^(\w+) (.*)$", cls.done.stdout, re.MULTILINE))
        if "word" not in cls.said:
            raise AssertionError(cls.done.stderr)

    def test_the_command_has_its_own_words_streams_and_status(self):
        self.assertEqual(self.said["word"], "--json 'a b' $HOME")
        self.assertEqual(self.done.returncode, 7)
        self.assertEqual(len(self.said), len(self.done.stdout.splitlines()))
        self.assertEqual(self.done.stderr.splitlines()[-1], "to standard error")

    def test_only_the_current_folder_is_written_and_nothing_else_is_left(self):
        self.assertEqual(sorted(os.listdir(self.folder)), ["a file", "liblonghaul-preload.so", "longhaul"])
        self.assertEqual(self.said["host_files"], "1")

    def test_the_clock_does_not_leap_while_a_program_is_read_from_the_host(self):
        # It takes about 5 ms. A clock that leapt would lose a tick of 4 ms to each of a dozen requests.
        self.assertLess(int(self.said["start_us"]), 20_000)

    def test_both_families_cross_the_link(self):
        # A small ping is about 130 bytes on the wire, which is 1 ms each way at 1 Mb/s.
        for name in "ipv4", "ipv6", "reset":
            self.assertAlmostEqual(float(self.said[name]), 41.5, delta=1.6, msg=name)

    def test_the_rate_applies_both_ways_unless_told_otherwise(self):
        one_way_ms = (8000 + 8 + 20 + 14 + 24) * 8 / 1000
        self.assertAlmostEqual(float(self.said["large"]), 40 + 2 * one_way_ms, delta=1)
        self.assertAlmostEqual(float(self.said["large_one_way"]), 40 + one_way_ms, delta=1)
        self.assertAlmostEqual(float(self.said["changed"]), 10, delta=1)

    def test_a_small_hop_drops_large_packets(self):
        self.assertAlmostEqual(float(self.said["hop_small"]), 10, delta=1)
        self.assertEqual(self.said["hop_large"], "none")
        self.assertEqual(self.said["hop_rdma"], "1024")

    def test_loss_and_outage(self):
        self.assertEqual([self.said[name] for name in ("lossy", "outage", "after_outage")], ["100", "100", "0"])

    def test_the_tour_ends_with_a_full_link(self):
        one, many, boosted, full = map(float, re.findall(r"([0-9.]+) Mb/s", self.said["tour"]))
        self.assertLess(one, 21)
        self.assertGreater(many, 0.95 * full)
        self.assertGreater(boosted, 0.9 * full)
        self.assertAlmostEqual(full, 92.6, delta=0.1)

    def test_the_longest_round_trip_and_the_highest_rate_are_taken(self):
        self.assertIn("delay 5s rate 10Tbit", self.said["limits"])

    def test_bad_netem_words_are_refused(self):
        self.assertEqual(self.said["bad_netem"], "1")

    def test_iwarp_replaces_the_devices_and_has_a_server(self):
        self.assertEqual((self.said["devices"], self.said["server"]), ("siwa siwb", "0"))


class Endings(harness.Case):
    """Each ends the guest long before it has booted."""

    def machine_of(self, lab):
        while lab.poll() is None:
            for path in pathlib.Path("/proc").glob("[0-9]*/stat"):
                with contextlib.suppress(OSError):
                    if re.match(rf"\d+ \(qemu.*\) . {lab.pid} ", path.read_text()):
                        return path.parent.name
            time.sleep(0.05)
        raise AssertionError("the lab started no guest")

    def test_an_interrupt_ends_the_guest_and_leaves_nothing(self):
        temporary = self.scratch()
        with subprocess.Popen([harness.PROGRAM, "lab", "--time-limit", "60", "--", "sleep", "1000"],
                              env=harness.environment(TMPDIR=str(temporary))) as lab:
            machine = self.machine_of(lab)
            lab.send_signal(signal.SIGINT)
        self.assertEqual(lab.returncode, 130)
        self.assertFalse(os.path.exists(f"/proc/{machine}"))
        self.assertEqual(os.listdir(temporary), [])

    def test_the_time_limit_is_named(self):
        self.refused("lab", "--time-limit", "1", "--", "sleep", "1000", status=1, says="limit of 1 s", timeout=None)


if __name__ == "__main__":
    unittest.main()

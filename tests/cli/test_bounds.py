"""The limits on text, lists and settings: taken at the limit, and refused quickly just past it."""
import json
import os
import signal
import subprocess
import unittest

import harness
from harness import CAPPED, near

TEXT_BYTES = 64 << 20
SIM = "sim:rate=1G,rtt=100us"
PERFTEST = harness.DATA / "perftest" / "write-bw.txt"
READERS = [["explain"], ["doctor", "--mlxconfig"], ["report"]]

QPS = ["--qps", "16385"], "--qps.*limit of 16,384"
SIZE = ["--size", "2147483649"], "--size.*limit of 2 GiB"
RATE = ["--rate", "10000000000001"], "--rate.*limit of 10 Tb/s"
RTT = ["--rtt", "10000000001ns"], "--rtt.*limit of 10 s"
PACE = ["--rate-limit", "10000000000001"], "--rate-limit.*limit of 10 Tb/s"
SIM_RATE = ["sim:rate=10000000000001,rtt=1ms"], "rate.*limit of 10 Tb/s"
SIM_RTT = ["sim:rate=1G,rtt=10000000001ns"], "rtt.*limit of 10 s"
PAST = [
    (["bdp"], [QPS, SIZE, RATE, RTT, (["--distance", "1000001km"], "--distance.*limit of 1000000 km")]),
    (["explain", PERFTEST], [QPS, RATE, RTT]),
    (["doctor"], [RATE, RTT]),
    (["sweep"], [QPS, SIZE, PACE, SIM_RATE, SIM_RTT]),
    (["tune"], [QPS, SIZE, PACE, SIM_RATE, SIM_RTT, (["--max-qps", "16385"], "--max-qps.*limit of 16,384")]),
]


def listed(count):
    return ",".join(map(str, range(1, count + 1)))


class Text(harness.Case):
    def test_64_mib_is_read_to_its_end(self):
        text = PERFTEST.read_bytes().rjust(TEXT_BYTES, b"-")
        self.expect(self.json("explain", stdin=text, **CAPPED), {"best.goodput_bps": near(11.2 * 2**23, 1e-4)})
        path = self.scratch() / "mlxconfig.txt"
        path.write_bytes(b"LOG_TX_PSN_WINDOW 7 9 9".rjust(TEXT_BYTES))
        self.expect(self.json("doctor", "--mlxconfig", path, **CAPPED), {"firmware.0.running": 9})

    def test_one_byte_more_is_refused_from_a_file_or_a_pipe(self):
        path = self.scratch() / "long.txt"
        path.touch()
        os.truncate(path, TEXT_BYTES + 1)
        for words in READERS:
            with self.subTest(words):
                self.refused(*words, path, status=1, says="long.txt is longer than the limit of 64 MiB", **CAPPED)
        self.refused("explain", stdin=bytes(TEXT_BYTES + 1), status=1, says="input .*limit of 64 MiB", **CAPPED)
        self.refused("doctor", "--mlxconfig", "/dev/zero", status=1, says="limit of 64 MiB", **CAPPED)

    def test_mlxconfig_may_list_64_devices(self):
        row = b"LOG_TX_PSN_WINDOW 7 9 9\n"
        self.expect(self.json("doctor", "--mlxconfig", "-", stdin=row * 64, **CAPPED), {"firmware.63.number": 64})
        self.refused("doctor", "--mlxconfig", "-", stdin=row * 65, status=1, says="line 65.*limit of 64", **CAPPED)


class Lists(harness.Case):
    def test_a_sweep_plans_10000_points_and_begins(self):
        words = [harness.PROGRAM, "sweep", SIM, "-s", listed(10000), "--time", "1ms", "--json"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                              env=harness.environment()) as sweep:
            self.assertIn("1/10000", sweep.stderr.readline())
            sweep.send_signal(signal.SIGINT)
            self.expect(json.loads(sweep.communicate()[0]), {"planned_points": 10000, "points.0.size_bytes": 1})

    def test_one_point_more_is_refused(self):
        self.refused("sweep", SIM, "-s", listed(73), "-t", listed(137), status=2,
                     says="10,001 points, above the limit of 10,000", **CAPPED)
        self.refused("sweep", SIM, "-s", listed(10001), status=2, says="--size.*limit of 10,000", **CAPPED)

    def test_a_table_of_bdp_has_256_rows_and_no_more(self):
        words = ["bdp", "--rate", "1G", "--rtt", "1ms", "--csv", "-q"]
        self.assertEqual(len(self.text(*words, listed(256), **CAPPED).splitlines()), 1 + 256)
        self.refused(*words, listed(257), status=2, says="limit of 256 rows", **CAPPED)


class Settings(harness.Case):
    def test_each_is_refused_just_past_its_limit(self):
        for command, refusals in PAST:
            for words, message in refusals:
                with self.subTest(command=command[0], words=words):
                    self.refused(*command, *words, status=2, says=message, **CAPPED)

    def test_bdp_and_explain_take_all_the_limits_at_once(self):
        path = ["--rate", "10T", "--rtt", "10s"]
        self.expect(self.json("bdp", *path, "-q", 16384, "-s", "2G", **CAPPED),
                    {"bdp_bytes": 125 * 10**11, "given.qps": 16384, "given.size_bytes": 2**31, "given.limit": "link"})
        row = b"#bytes #iterations BW average[Gb/sec]\n2147483648 1000000 8000.00\n"
        self.expect(self.json("explain", *path, "-q", 16384, stdin=row, **CAPPED),
                    {"best.size_bytes": 2**31, "runs.0.qps": 16384, "in_flight_bytes": 10**13})

    def test_sweep_and_tune_take_each_limit(self):
        path = "sim:rate=10T,rtt=10s"
        for words, values in [(["-q", 16384, "-s", 1, "-t", 1], {"best.qps": 16384}),
                              (["-q", 1, "-s", "2G", "-t", 1], {"best.size_bytes": 2**31})]:
            for command in ["sweep", "-n", 1], ["tune", "--max-trials", 1, "--time", 80]:
                with self.subTest(command=command[0], words=words):
                    self.expect(self.json(*command, path, *words, **CAPPED), values | {"rtt_ns": near(10e9, 0.001)})


if __name__ == "__main__":
    unittest.main()

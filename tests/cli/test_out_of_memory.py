"""Fails each allocation in turn. The program must say so and leak nothing, or give its whole result all the same."""
import re
import subprocess
import unittest

import harness

FAILING = harness.PROGRAM + "_failing"
CAPTURES = harness.DATA / "captures"
SIM = "sim:rate=100M,rtt=2ms,mtu=1024,window=16"
BDP = ["bdp", "--rate", "40G", "--rtt", "5ms", "-m", "1024", "--window", "512"]

LINES = [
    BDP + ["-q", "1,2", "--fail-on", "loss", "--json"],
    BDP + ["--for", "lustre", "--save", "saved.json"],
    ["report", "saved.json", "--html", "page.html"],
    ["report", "saved.json", "--csv"],
    ["report", "saved.json", "--prometheus"],
    ["compare", "saved.json", "saved.json"],
    ["compare", "saved.json", "saved.json", "saved.json", "--json"],
    ["explain", harness.DATA / "perftest" / "write-bw-window.txt", "--rtt", "50ms", "--json"],
    ["bw", SIM, "-D", "50ms", "-b", "--op", "send", "--json"],
    ["analyze", CAPTURES / "one-at-a-time.pcap.gz", "--json"],
    ["replay", CAPTURES / "one-at-a-time.pcap.gz", "--depth", "2", "--json"],
    ["tune", SIM, "--json"],
    ["accept", SIM, "--soak", "200ms", "--json"],
    ["sweep", SIM, "-q", "1,2", "-D", "50ms", "--json"],
    ["doctor", "--mlxconfig", harness.DATA / "doctor" / "mlxconfig.txt", "--rate", "40G", "--rtt", "5ms", "--json"],
    ["lat", SIM, "-n", "20", "--json"],
    ["watch", "--output", "-", "--", "true"],
]


class OutOfMemory(harness.Case):
    def run_failing(self, words, folder, **settings):
        done = subprocess.run([FAILING, *map(str, words)], capture_output=True, text=True, cwd=folder, timeout=120,
                              stdin=subprocess.DEVNULL, env=harness.environment(**settings))
        done.stdout = re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z|timestamp_seconds.* \d+", "", done.stdout)
        return done

    def test_every_site(self):
        folder = self.scratch()
        journal = folder / "sites"
        journal.touch()
        for words in LINES:
            whole = self.run_failing(words, folder)
            self.assertEqual(whole.returncode, 0, whole.stderr)
            size = None
            while size != journal.stat().st_size:
                size = journal.stat().st_size
                done = self.run_failing(words, folder, LH_FAILED_SITES=str(journal))
                with self.subTest(words=words, site=journal.read_text().splitlines()[-1]):
                    if done.returncode == 0:
                        # A sweep or a search records the run that failed, and goes on.
                        told = "out of memory" in done.stdout
                        self.assertTrue(told or done.stdout == whole.stdout, "part of the result is lost in silence")
                    else:
                        self.assertIn(done.returncode, (1, 2), done.stderr)
                        self.assertRegex(done.stderr, "(?i)longhaul: .*(memory|allocate|thread)")
        self.assertGreater(len(journal.read_text().splitlines()), 100)


if __name__ == "__main__":
    unittest.main()

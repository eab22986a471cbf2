"""The nightly timer and the alerts: systemd checks the units, and promtool runs the rules on what the units write."""
import datetime
import json
import os
import pathlib
import re
import shlex
import shutil
import socket
import subprocess
import unittest

import harness

PACKAGING = harness.ROOT / "packaging"
SERVICE = (PACKAGING / "longhaul-nightly@.service").read_text().replace("\\\n", " ")
BUILD = pathlib.Path(harness.PROGRAM).parent
PROMTOOL = shutil.which("promtool") or BUILD / "unpacked/usr/bin/promtool"  # where tools/check puts it
LINK = "sim:rate=100M,rtt=2ms"


class Nightly(harness.Case):
    def setUp(self):
        self.state, self.textfiles = self.scratch(), self.scratch()

    def passes(self, *words, **options):
        done = subprocess.run(words, capture_output=True, text=True, timeout=120, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done

    def night(self, host, options):
        """Runs the unit's commands as systemd would, up to the first that fails. Gives that one's exit status."""
        for saved in self.state.glob("2*.json"):  # a real night's name is a day later
            saved.rename(saved.with_name(f"0-{len(list(self.state.iterdir()))}.json"))
        settings = harness.environment(PATH=f"{BUILD}:{os.environ['PATH']}", TEXTFILE_DIR=str(self.textfiles),
                                       BW_OPTIONS=options)
        for line in re.findall(r"^ExecStart=(.*)", SERVICE, re.M):
            line = re.sub(r"%%|%i|\$\$", lambda found: {"%%": "%", "%i": host, "$$": "$"}[found[0]], line)
            status = subprocess.run(shlex.split(line), cwd=self.state, env=settings, capture_output=True).returncode
            if status:
                return status
        return 0

    def assert_alerts(self, expected, hours_later=1):
        series, written_s = [], datetime.datetime.now().timestamp()
        for path in self.textfiles.iterdir():
            self.passes(PROMTOOL, "check", "metrics", input=path.read_text())
            for name, value in re.findall(r"^(longhaul_.*) (\S+)$", path.read_text(), re.M):
                value = float(value) - written_s * ("timestamp" in name)  # promtool's clock starts at 0
                series.append({"series": name, "values": f"{value:f}+0x{hours_later}"})
        self.assertEqual(len({row["series"] for row in series}), len(series), "node_exporter refuses a repeat")
        firing = {"expr": "count by (alertname) (ALERTS)", "eval_time": f"{hours_later}h",
                  "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]}
        test = self.scratch() / "test.yml"
        test.write_text(json.dumps({
            "rule_files": [str(PACKAGING / "longhaul-alerts.yml")], "evaluation_interval": "1h",
            "tests": [{"interval": "1h", "input_series": series, "promql_expr_test": [firing]}]}))
        self.passes(PROMTOOL, "test", "rules", test)

    def test_the_units_are_valid_and_confined(self):
        folder = self.scratch()
        for unit in PACKAGING.glob("longhaul-nightly@.*"):
            (folder / unit.name).write_text(unit.read_text())
        units = [folder / f"longhaul-nightly@far-host.{kind}" for kind in ("timer", "service")]
        self.assertNotIn("longhaul", self.passes("systemd-analyze", "verify", "--man=no", *units).stderr)
        self.passes("systemd-analyze", "security", "--offline=true", "--threshold=30", units[1])

    def test_the_rules_are_valid(self):
        self.passes(PROMTOOL, "check", "rules", "--lint-fatal", PACKAGING / "longhaul-alerts.yml")

    def test_a_healthy_link_is_quiet_until_its_result_is_old_or_its_rate_falls(self):
        for _ in range(3):
            self.assertEqual(self.night(LINK, "-D 1"), 0)
            self.assert_alerts([])
        self.assert_alerts(["LonghaulResultStale"], hours_later=28)
        self.assertEqual(self.night(LINK, "-D 1 --rate-limit 50M"), 0)
        self.assert_alerts(["LonghaulLinkWorse"])
        self.assertIn("Goodput has been lower since", (self.state / "history.html").read_text())

    def test_a_server_that_is_gone_replaces_the_healthy_file(self):
        self.text("bw", LINK, "-D", 1, "--prometheus", "--output", self.textfiles / "longhaul-127.0.0.1.prom")
        self.assert_alerts([])
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            self.assertEqual(self.night("127.0.0.1", f"-p {closed.getsockname()[1]}"), 1)
        self.assert_alerts(["LonghaulRunFailed"])


if __name__ == "__main__":
    unittest.main()

"""What every command shares: help, mistakes, thresholds and the writing of results."""
import json
import os
import re
import resource
import subprocess
import unittest

import harness

BDP = ["bdp", "--rate", "40G", "--rtt", "5ms", "--mtu", "1024", "--window", "512"]
COMMANDS = "tune analyze bdp serve bw lat sweep replay doctor explain report compare lab".split()


class Usage(harness.Case):
    def test_every_command_has_help_with_examples_that_fits_a_terminal(self):
        overview = self.text("--help")
        for command in COMMANDS:
            with self.subTest(command):
                self.assertRegex(overview, rf"\n  {command} ")
                text = self.text(command, "--help")
                self.assertRegex(text, rf"Examples:\n  .*longhaul {command}")
                self.assertEqual(text, self.text("help", command))
                self.assertEqual([line for line in text.splitlines() if len(line) > 80 and "longhaul" not in line], [])

    def test_no_command_has_an_option_twice(self):
        for command in COMMANDS:
            rows = re.findall(r"^(?:  (-\w), |      )(--[\w-]+)", self.text(command, "--help"), re.M)
            names = [name for row in rows for name in row if name]
            self.assertEqual(len(names), len(set(names)), command)

    def test_mistakes_are_named(self):
        for words, message in [
            ([], "Usage"),
            (["analyse"], "did you mean 'longhaul analyze'"),
            (["frobnicate"], "no command 'frobnicate'"),
            (BDP + ["--dpeth", "4"], r"did you mean --depth\?"),
            (BDP + ["--dep", "4"], r"did you mean --depth\?"),
            (BDP + ["-Z"], "no option -Z"),
            (BDP + ["--qps"], "--qps needs a value"),
            (BDP + ["--json=yes"], "--json takes no value"),
            (BDP + ["--op", "atomic"], "write, read, send"),
            (BDP + ["-q", "1,,2"], "empty value"),
            (BDP + ["extra"], "does not expect 'extra'"),
            (BDP + ["--json", "--csv"], "only one of"),
            (BDP + ["--fail-on", "los"], r"did you mean loss\?"),
            (["analyze", "--html"], "needs a value"),
        ]:
            with self.subTest(words):
                self.assertEqual(self.refused(*words, status=2, says=message).stdout, "")

    def test_an_escape_sequence_in_a_mistake_does_not_reach_the_terminal(self):
        self.assertNotIn("\x1b", self.refused("\x1b[2J", status=2, says="no command").stderr)

    def test_values_may_be_joined_to_their_options(self):
        self.expect(self.json(*BDP, "-q4", "--tx-depth=8"), {"given.qps": 4, "given.depth": 8})


class Thresholds(harness.Case):
    def test_a_crossed_threshold_gives_3_and_still_the_result(self):
        for words in (["--min-rate", "1G"], ["--fail-on", "loss,nic-window"], ["--fail-on", "warning"]):
            done = self.refused(*BDP, "--json", *words, status=3, says=words[0])
            self.expect(json.loads(done.stdout), has=["nic-window"])

    def test_a_threshold_that_holds_gives_0(self):
        self.assertIn("window", self.text(*BDP, "--min-rate", "800M", "--fail-on", "loss,error,unknown"))


class Files(harness.Case):
    def test_saved_json_is_the_result(self):
        saved = self.scratch() / "result.json"
        self.assertEqual(self.json(*BDP, "--save", saved), json.loads(saved.read_text()))

    def test_a_failed_write_leaves_the_old_file_and_no_other(self):
        page = self.scratch() / "page.html"
        page.write_text("old")
        done = self.refused(*BDP, "--html", page, status=1, says="cannot write .*page.html",
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
        self.assertIn("window", done.stdout)
        self.assertEqual([(f.name, f.read_text()) for f in page.parent.iterdir()], [("page.html", "old")])

    def test_a_missing_folder_is_refused_before_the_work(self):
        done = self.refused(*BDP, "--save", self.scratch() / "no" / "x.json", status=1, says="No such file")
        self.assertEqual(done.stdout, "")

    def test_no_output_overwrites_an_input_or_another_output(self):
        folder = self.scratch()
        (folder / "input").write_text("precious")
        (folder / "link").symlink_to("input")
        self.refused("explain", "input", "--html", "link", status=2, says="overwrite the input", cwd=folder)
        self.refused(*BDP, "--html", "x", "--save", "./x", status=2, says="overwrite", cwd=folder)
        self.assertEqual((folder / "input").read_text(), "precious")

    def run_into(self, descriptor):
        return subprocess.run([harness.PROGRAM, *BDP], stdout=descriptor, stderr=subprocess.PIPE, text=True,
                              env=harness.environment(), timeout=60)

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            done = self.run_into(full)
        self.assertEqual(done.returncode, 1)
        self.assertIn("No space left", done.stderr)

    def test_a_closed_pipe_ends_quietly(self):
        reading, writing = os.pipe()
        os.close(reading)
        done = self.run_into(writing)
        os.close(writing)
        self.assertEqual((done.returncode, done.stderr), (1, ""))


if __name__ == "__main__":
    unittest.main()

"""What every command shares: help, mistakes and thresholds."""
import json
import re
import unittest

import harness

BDP = ["bdp", "--rate", "40G", "--rtt", "5ms", "--mtu", "1024", "--window", "512"]
COMMANDS = """watch boost tune bw lat sweep serve pair analyze replay explain doctor mesh accept compare report bdp
              lab""".split()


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

    def test_the_overview_lists_each_command_once_under_a_question(self):
        groups = re.findall(r"^\w.*\?\n((?:  .*\n)+)", self.text("--help"), re.M)
        self.assertGreater(len(groups), 3)
        self.assertEqual(re.findall(r"^  (\w+)", "".join(groups), re.M), COMMANDS)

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
            (BDP + ["-q", "1-8"], r"not a whole number\n.*1\.\.16"),
            (["--json", "bdp"], "put the command first"),
            (BDP + ["--min-rate", "9"], r"--min-rate: '9' needs a unit.*\n.*9G"),
            (["bdp", "--rate", "100", "--rtt", "5ms"], "write 100G"),
            (["bw", "sim:rate=40,rtt=5ms"], "write 40G"),
            (BDP + ["extra"], "does not expect 'extra'"),
            (BDP + ["--json", "--csv"], "only one of"),
            (BDP + ["--fail-on", "los"], r"did you mean loss\?"),
            (["analyze", "--html"], "needs a value"),
        ]:
            with self.subTest(words):
                self.assertEqual(self.refused(*words, status=2, says=message).stdout, "")

    def test_an_escape_sequence_in_a_mistake_does_not_reach_the_terminal(self):
        self.assertNotIn("\x1b", self.refused("\x1b[2J", status=2, says="no command").stderr)

    def test_a_mistake_is_quoted_in_any_locale_without_what_is_no_character(self):
        # The stray bytes are a C1 control, and an overlong form of ESC.
        done = self.refused("na\u00efve\udc9b\udcc0\udc9b", status=2, says="no command", env={"LC_ALL": "C"})
        self.assertIn("'na\u00efve???'", done.stderr)

    def test_values_may_be_joined_to_their_options(self):
        self.expect(self.json(*BDP, "-q4", "--tx-depth=8"), {"given.qps": 4, "given.depth": 8})


class Thresholds(harness.Case):
    def test_a_crossed_threshold_gives_3_and_still_the_result(self):
        for words in (["--min-rate", "1G"], ["--fail-on", "loss,nic-window"], ["--fail-on", "warning"]):
            done = self.refused(*BDP, "--json", *words, status=3, says=words[0])
            self.expect(json.loads(done.stdout), has=["nic-window"])

    def test_a_threshold_that_holds_gives_0(self):
        self.assertIn("window", self.text(*BDP, "--min-rate", "800M", "--fail-on", "loss,error,unknown"))


if __name__ == "__main__":
    unittest.main()

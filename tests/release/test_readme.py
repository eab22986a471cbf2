"""Runs the commands that the README shows, and holds what it quotes of their output to the real one."""
import os
import re
import subprocess
import unittest

import harness

README = (harness.ROOT / "README.md").read_text()


class Readme(harness.Case):
    def shell(self, line, folder):
        path = os.path.dirname(harness.PROGRAM) + os.pathsep + os.environ["PATH"]
        done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True, timeout=500,
                              stdin=subprocess.DEVNULL, env=harness.environment(PATH=path, COLUMNS="80"))
        self.assertEqual(done.returncode, 0, f"{line}\n{done.stderr}")
        return done.stdout

    def test_each_example_runs_and_prints_what_is_shown(self):
        folder = self.scratch()
        (folder / "tests").symlink_to(harness.ROOT / "tests")
        examples = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", README, re.M)
        self.assertGreater(len(examples), 5)
        for line, shown in examples:
            with self.subTest(line):
                printed = self.shell(line, folder)
                self.assertTrue(printed)
                for part in shown.split("...\n"):
                    self.assertIn(part, printed)

    def test_the_first_command_builds_diagnoses_and_tunes(self):
        printed = " ".join(self.shell("tools/run", harness.ROOT).split())
        self.assertRegex(printed, "window is the limit.*512 packets.*the link is full")


if __name__ == "__main__":
    unittest.main()

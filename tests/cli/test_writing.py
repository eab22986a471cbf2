"""A full disk and a closed pipe, for every form of result and every way to write it."""
import contextlib
import json
import os
import resource
import subprocess
import unittest

import harness

SIM = "sim:rate=1G,rtt=1ms"
RESULTS = harness.DATA / "results" / "1"
BDP = ["bdp", "--rate", "40G", "--rtt", "5ms"]
FORMS = [[], ["--json"], ["--csv"], ["--prometheus"]]
COMMANDS = [
    BDP,
    ["analyze", harness.DATA / "captures" / "window-512.pcap.gz"],
    ["replay", harness.DATA / "captures" / "window-512.pcap.gz", "--qps", "2"],
    ["explain", harness.DATA / "perftest" / "write-bw.txt"],
    ["doctor"],
    ["bw", SIM, "--time", "10ms"],
    ["lat", SIM, "--iters", "5"],
    ["sweep", SIM, "--time", "10ms", "--qps", "1,2"],
    ["tune", SIM, "--time", "10ms"],
    ["report", RESULTS / "tune.json"],
    ["compare", RESULTS / "bw.json", RESULTS / "tune.json"],
]
# Every form, and what is printed without a result.
PRINTING = [*(BDP + form for form in FORMS),
            BDP + ["--html", "/dev/stdout", "--output", "/dev/null"], ["--help"], ["bdp", "--help"], ["--version"]]


def run_into(descriptor, words):
    return subprocess.run([harness.PROGRAM, *map(str, words)], stdout=descriptor, stderr=subprocess.PIPE, text=True,
                          env=harness.environment(), timeout=60)


@contextlib.contextmanager
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def leave_room_for_16_bytes():
    resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))


class Writing(harness.Case):
    def test_a_full_disk_under_standard_output_is_an_error(self):
        for words in PRINTING:
            with self.subTest(words), open("/dev/full", "w") as full:
                done = run_into(full, words)
                self.assertEqual(done.returncode, 1)
                self.assertRegex(done.stderr, r"^longhaul: cannot write to standard output: No space left.*\n.*free")

    def test_a_closed_pipe_ends_quietly(self):
        for words in PRINTING + [words + ["--quiet"] for words in COMMANDS[1:]]:
            with self.subTest(words), closed_pipe() as pipe:
                done = run_into(pipe, words)
                self.assertEqual((done.returncode, done.stderr), (1, ""))

    def test_a_full_disk_leaves_the_old_files_and_no_other(self):
        outputs = [f"--{name}={name}" for name in ("html", "output", "save")]
        for words in [BDP + form for form in FORMS] + COMMANDS[1:]:
            with self.subTest(words):
                folder = self.scratch()
                self.text(*BDP, *{"--json", "--csv", "--prometheus"}.intersection(words), *outputs, cwd=folder)
                old = {f.name: f.read_text() for f in folder.iterdir()}
                self.refused(*words, *outputs, cwd=folder, status=1,
                             says="(?s)write save: File too large.*write html: File too.*write output: File too",
                             preexec_fn=leave_room_for_16_bytes)
                self.assertEqual({f.name: f.read_text() for f in folder.iterdir()}, old)

    def test_a_form_that_fails_does_not_stop_the_others(self):
        saved = self.scratch() / "result.json"
        with closed_pipe() as pipe:
            done = run_into(pipe, BDP + ["--html", "/dev/full", "--save", saved])
        self.assertEqual((done.returncode, json.loads(saved.read_text())["command"]), (1, "bdp"))
        self.assertIn("cannot write /dev/full: No space left", done.stderr)
        self.assertIn("QP", self.refused(*BDP, "--save", "/dev/full", status=1, says="No space left").stdout)

    def test_a_measurement_that_cannot_be_written_is_shown_on_standard_error(self):
        for words in ["--output", "/dev/full"], ["--table", "trails"]:
            self.refused("tune", SIM, "--time", "10ms", "--quiet", *words, status=1, says="the link is full: 980 Mb/s")

    def test_saved_json_is_the_result(self):
        saved = self.scratch() / "result.json"
        self.assertEqual(self.json(*BDP, "--save", saved), json.loads(saved.read_text()))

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


if __name__ == "__main__":
    unittest.main()

"""No output destroys a file: not an input, not one of another kind, and not an old one before the new one is whole."""
import gzip
import json
import os
import resource
import signal
import subprocess
import time
import unittest

import harness

BDP = ["bdp", "--rate", "40G", "--rtt", "5ms"]
BW = ["bw", "sim:rate=1G,rtt=1ms", "--time", "10ms"]
PERFTEST = (harness.DATA / "perftest" / "write-bw.txt").read_bytes()
PACKED = (harness.DATA / "captures" / "window-512.pcap.gz").read_bytes()
CAPTURE = gzip.decompress(PACKED)
WRITERS = {"text": BDP + ["--output"], "json": BDP + ["--save"], "html": BDP + ["--html"],
           "csv": BDP + ["--csv", "--output"], "gauges": BW + ["--prometheus", "--output"], "pcap": BW + ["--capture"]}
FOREIGN = {"perftest": PERFTEST, "utf16": PERFTEST.decode().encode("utf-16"), "gzip": PACKED, "elf": b"\x7fELF\2\1\1\0",
           "mlxconfig": b"Configurations:   Next Boot\n    LOG_TX_PSN_WINDOW    7\n", "package": b'{"name": "x"}',
           "script": b"#!/bin/sh\nlonghaul bw far\n", "key": b"0123456789abcdef" * 4 + b"\n"}


class Case(harness.Case):
    def setUp(self):
        self.folder = self.scratch()
        self.file = self.folder / "file"

    def contents(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def shell(self, line):
        return subprocess.run(["bash", "-c", f'longhaul() {{ "$0" "$@"; }}; {line}', harness.PROGRAM], cwd=self.folder,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60,
                              env=harness.environment())


class Kinds(Case):
    def test_each_output_replaces_its_own_kind_and_no_other(self):
        for kind, words in WRITERS.items():
            self.text(*words, self.folder / kind)
        for name, content in FOREIGN.items():
            (self.folder / name).write_bytes(content)
        for kind, words in WRITERS.items():
            before = self.contents()
            for name in before.keys() - {kind}:
                with self.subTest(f"{kind} over {name}"):
                    self.refused(*words, name, cwd=self.folder, status=2,
                                 says=f"{name} is .*, and would be overwritten")
            self.assertTrue(self.contents() == before)
            self.text(*words, self.folder / kind)

    def test_every_report_can_be_written_again(self):
        for result in (harness.DATA / "results" / "1").glob("*.json"):
            for form in [], ["--csv"], ["--prometheus"]:
                self.file.write_text("")  # as mktemp leaves it
                for _ in range(2):
                    self.text("report", result, *form, "--output", self.file)

    def test_a_report_that_quotes_a_failure_is_not_taken_for_that_failure(self):
        for _ in range(2):
            self.text("explain", "--output", self.file,
                      stdin=b" Completion with error at client\n Failed status 12: wr_id 0\n")

    def test_a_pattern_after_an_option_costs_no_file(self):
        for name, content in {"a.pcap": CAPTURE, "b.pcap": CAPTURE, "a.txt": PERFTEST, "b.txt": PERFTEST}.items():
            (self.folder / name).write_bytes(content)
        before = self.contents()
        for option in "--html", "--save", "--output":
            for line in f"analyze {option} *.pcap", f"explain {option} *.txt":
                self.assertEqual(self.shell(f"longhaul {line}").returncode, 2, line)
        self.assertTrue(self.contents() == before)

    def test_a_pattern_over_files_of_the_outputs_own_kind_costs_none_either(self):
        for name in "abc":
            self.text(*BW, "--save", self.folder / f"{name}.json")
        (self.folder / "a.txt").write_text("My notes on the run in b.txt\n")
        (self.folder / "b.txt").write_bytes(PERFTEST)
        before = self.contents()
        for line in ("compare --save *.json", "compare --json --output *.json", "compare c.json --save [ab].json",
                     "compare --save=new.json --save *.json", "report --save [ab].json", "explain --output *.txt"):
            done = self.shell(f"longhaul {line}")
            self.assertEqual(done.returncode, 2, line)
            self.assertRegex(done.stderr, r"overwrite a\.\w+, which may be the first of the inputs", line)
        self.assertTrue(self.contents() == before)

    def test_an_output_before_its_inputs_can_be_written_again(self):
        for name in "abc":
            self.text(*BW, "--save", self.folder / f"{name}.json")
        (self.folder / "in.txt").write_bytes(PERFTEST)
        for line in ("compare --save change.json a.json b.json", "explain --output out.txt in.txt",
                     "report --save=c.json a.json", "report a.json --save c.json"):
            for _ in range(2):
                done = self.shell(f"longhaul {line}")
                self.assertEqual(done.returncode, 0, done.stderr)


class Streams(Case):
    def test_a_redirected_file_is_not_replaced(self):
        self.file.write_text("precious\n")
        for redirection in "<file", ">>file", "2>>file":
            self.assertEqual(self.shell(f"longhaul explain --output file {redirection}").returncode, 2)
            self.assertRegex(self.file.read_text(), "^precious\n")

    def test_a_descriptor_is_written_where_it_stands(self):
        for name, number in ("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/1", 1), ("/proc/self/fd/5", 5):
            self.shell(f"{{ echo first >&{number}; longhaul {' '.join(BDP)} --json --output {name}; "
                       f"echo last >&{number}; }} {number}>file")
            self.assertRegex(self.file.read_text(), r"(?s)^first\n\{.*\}\nlast\n$", name)
        self.assertEqual(self.shell(f"longhaul {' '.join(BDP)} --save /dev/stdin <file").returncode, 1)
        self.assertRegex(self.file.read_text(), "^first")

    def test_a_pipe_stays_a_pipe(self):
        os.mkfifo(self.file)
        done = self.shell(f"cat file >got & longhaul {' '.join(BW)} --capture file --save >(cat >saved); wait")
        self.assertTrue(self.file.is_fifo(), done.stderr)
        self.assertGreater(self.json("analyze", self.folder / "got")["capture"]["rdma_packets"], 100)


class Replacing(Case):
    def test_a_link_stays_and_its_target_is_written_even_if_it_is_new(self):
        link = self.scratch() / "link"
        link.symlink_to(os.path.relpath(self.file, link.parent))
        for _ in range(2):
            self.text(*BDP, "--save", link)
            self.assertTrue(link.is_symlink())
            self.assertEqual(json.loads(self.file.read_text())["command"], "bdp")
        self.refused(*BDP, "--html", link, status=2, says="is a result in JSON")
        (self.folder / "loop").symlink_to("loop")
        self.refused(*BDP, "--save", self.folder / "loop", status=1, says="Too many levels")

    def test_a_file_keeps_its_mode_and_owner_and_a_new_one_follows_the_umask(self):
        owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
        for name, words in WRITERS.items():
            path = self.folder / name.ljust(255, "x")
            self.text(*words, path, umask=0o027)
            self.assertEqual(path.stat().st_mode & 0o777, 0o640)
            path.chmod(0o600)
            os.chown(path, *owner)
            self.text(*words, path)
            self.assertEqual((path.stat().st_mode & 0o777, path.stat().st_uid, path.stat().st_gid), (0o600, *owner))

    def test_a_refused_run_leaves_an_old_capture_and_makes_no_new_one(self):
        self.file.write_bytes(CAPTURE)
        for name in "file", "new":
            self.refused(*BW, "-s", "2G", "-q", "16384", "--capture", name, cwd=self.folder,
                         status=1, says="the simulator.s limit")
        self.assertTrue(self.contents() == {"file": CAPTURE})

    def test_a_full_disk_leaves_the_old_capture(self):
        self.file.write_bytes(CAPTURE)
        for room in 16, 4096:
            self.refused(*BW, "--capture", self.file, status=1, says="File too large",
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
            self.assertTrue(self.contents() == {"file": CAPTURE})

    def strike(self, number):
        self.file.write_bytes(CAPTURE)
        with subprocess.Popen([harness.PROGRAM, *BW[:2], "--time", "1h", "--capture", self.file],
                              stdout=subprocess.DEVNULL, env=harness.environment()) as run:
            while run.poll() is None and not any(part.stat().st_size > 1e5 for part in self.folder.glob("*.part")):
                time.sleep(0.01)
            run.send_signal(number)

    def test_a_run_that_is_killed_leaves_the_old_capture(self):
        self.strike(signal.SIGKILL)
        self.assertTrue(self.file.read_bytes() == CAPTURE)

    def test_a_run_that_is_interrupted_leaves_a_whole_new_capture(self):
        for number in signal.SIGINT, signal.SIGTERM:
            self.strike(number)
            self.assertEqual(list(self.folder.iterdir()), [self.file])
            self.assertTrue(self.file.read_bytes() != CAPTURE)
            self.expect(self.json("analyze", self.file), lacks=["capture-truncated"])


if __name__ == "__main__":
    unittest.main()

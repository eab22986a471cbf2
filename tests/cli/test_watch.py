"""watch -- COMMAND leaves the program as it is. tests/lab/test_watch.py has what needs an RDMA device."""
import json
import os
import pathlib
import pty
import shutil
import signal
import subprocess
import unittest

import harness

LIBRARY = pathlib.Path(harness.PROGRAM).with_name("liblonghaul-preload.so")
NULL_TRAFFIC = LIBRARY.parent / "tests" / "null_traffic"


def watch(script, *options, **more):
    return harness.run("watch", *options, "--", "sh", "-c", script, **more)


class Program(harness.Case):
    def test_input_output_and_status_are_the_programs(self):
        done = watch("cat; echo own words >&2; exit 7", stdin=b"some input")
        self.assertEqual((done.returncode, done.stdout), (7, "some input"))
        self.assertRegex(done.stderr, r"^own words\n(.|\n)*opened no RDMA device")

    def test_json_goes_to_standard_error_and_to_the_file(self):
        saved = self.scratch() / "saved.json"
        done = watch("echo out; /bin/true; exit 2", "--json", "--save", saved)
        self.assertEqual(done.stdout, "out\n")
        for text in (done.stderr, saved.read_text()):
            self.expect(harness.validate(json.loads(text)),
                        {"limit": "unknown", "qps": [], "program.exit_status": 2, "program.processes": 2},
                        has=["no-qp"])
        self.assertIn("No QP was seen", self.text("report", saved))

    def test_the_report_follows_what_the_program_wrote_to_a_file(self):
        with open(self.scratch() / "log", "w+") as log:
            subprocess.run([harness.PROGRAM, "watch", "--", "sh", "-c", "echo first >&2"], stderr=log, check=True)
            log.seek(0)
            self.assertRegex(log.read(), r"^first\n(.|\n)*No QP")

    def test_a_signal_that_ends_the_program_ends_watch_after_its_report(self):
        for number in (signal.SIGKILL, signal.SIGSEGV, signal.SIGINT, signal.SIGPIPE):
            done = watch(f"ulimit -c 0; kill -{int(number)} $$", "--json", cwd=self.scratch())
            self.assertEqual(done.returncode, -number)
            self.expect(json.loads(done.stderr), {"program.signal": number, "program.exit_status": None})

    def test_a_signal_to_watch_reaches_the_program(self):
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            # bash puts off a trap until the end of a read that it was just about to begin.
            script = f"trap 'exit 42' {int(number)}; echo ready; for _ in {{1..1200}}; do read -t 0.05 line; done"
            with subprocess.Popen([harness.PROGRAM, "watch", "--", "bash", "-c", script], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                  preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
                process.stdout.readline()
                process.send_signal(number)
                self.assertEqual(process.wait(), 42)

    def test_ctrl_c_reaches_the_program_once(self):
        # It asks watch to pass on a later signal, so a second SIGINT would have come before that one.
        script = ("import os, signal as s, subprocess; both = {s.SIGINT, s.SIGUSR1};"
                  "s.pthread_sigmask(s.SIG_BLOCK, both); print('ready', flush=True); s.sigwait(both);"
                  "subprocess.run(['sh', '-c', f'kill -USR1 {os.getppid()}']); exit(int(s.sigwait(both)))")
        pid, terminal = pty.fork()
        if pid == 0:
            os.execv(harness.PROGRAM, [harness.PROGRAM, "watch", "--output", os.devnull, "--", "python3", "-c", script])
        self.addCleanup(os.close, terminal)
        self.assertIn(b"ready", os.read(terminal, 100))
        os.write(terminal, b"\x03")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), signal.SIGUSR1)

    def test_ignored_and_blocked_signals_and_descriptors_are_inherited(self):
        def arrange():
            for number in (signal.SIGPIPE, signal.SIGINT, signal.SIGCHLD):
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

        for words in (["grep", "^Sig[IB]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
            plain = subprocess.run(words, capture_output=True, text=True, preexec_fn=arrange).stdout
            self.assertEqual(self.text("watch", "--", *words, preexec_fn=arrange), plain)

    def test_the_users_own_preload_stays_first(self):
        shown = watch('echo "$LD_PRELOAD"', env={"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"})
        self.assertEqual(shown.stdout, f"libm.so.6:{LIBRARY.resolve()}\n")

    def test_a_program_that_cannot_run_gives_the_shells_status(self):
        self.refused("watch", "--", "/no/such/program", status=127, says="cannot run /no/such/program")
        self.refused("watch", "--", self.scratch(), status=126, says="Permission denied")

    def test_a_threshold_gives_3_only_if_the_program_succeeded(self):
        self.assertEqual(watch("true", "--fail-on", "no-qp").returncode, 3)
        self.assertEqual(watch("exit 5", "--fail-on", "no-qp").returncode, 5)

    def test_a_static_program_is_said_not_to_load_the_library(self):
        self.assertIn("did not load", harness.run("watch", "--", "/sbin/ldconfig", "--version").stderr)


class Recording(harness.Case):
    def watched(self, *words):
        done = harness.run("watch", "--json", "--", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return harness.validate(json.loads(done.stderr))

    def test_every_request_counts_once_among_threads_that_meet_a_full_send_queue(self):
        self.expect(self.watched(NULL_TRAFFIC, "threads", 1, 300000),
                    {"qps.0.payload_bytes": 300000 * 64, "qps.0.size_bytes": 64, "qps.0.send_queue": 1024})

    def test_a_program_that_posts_as_fast_as_it_can_to_an_endless_device_is_the_limit(self):
        self.expect(self.watched(NULL_TRAFFIC, "post", 1, 5000000), {"limit": "sender"})

    def test_qps_that_come_and_go_in_several_processes_are_all_listed(self):
        result = self.watched("sh", "-c", '"$0" post 300 20 & "$0" wr 300 20 & wait', NULL_TRAFFIC)
        self.assertEqual([qp["payload_bytes"] for qp in result["qps"]], [20 * 64] * 600)
        self.assertEqual(len({qp["pid"] for qp in result["qps"]}), 2)

    def test_a_program_that_overwrites_its_records_harms_neither_itself_nor_watch(self):
        result = self.watched(NULL_TRAFFIC, "scribble", 3, 300)
        self.assertIn("overwrote", harness.finding(result, "qps-missed")["detail"])

    def test_a_program_runs_on_if_it_cannot_reach_the_records(self):
        self.expect(self.watched("env", "-u", "LONGHAUL_RECORDS", NULL_TRAFFIC, "wr", 2, 100), {"qps": []})

    def test_a_program_runs_on_if_watch_is_killed(self):
        done = watch(f"kill -KILL $PPID; '{NULL_TRAFFIC}' post 2 100 && echo finished")
        self.assertEqual(done.stdout.split()[-1], "finished")

    def test_filters_that_match_nothing_say_so(self):
        self.assertIn("None of", harness.run("watch", "-d", "other", "--", NULL_TRAFFIC, "post", 1, 10).stderr)


class Library(harness.Case):
    def install(self, prefix):
        (prefix / "bin").mkdir(parents=True)
        return shutil.copy(harness.PROGRAM, prefix / "bin")

    def test_it_is_found_under_any_prefix_and_through_a_link(self):
        prefix = self.scratch() / "odd: name"
        program = self.install(prefix)
        (prefix / "lib" / "longhaul").mkdir(parents=True)
        shutil.copy(LIBRARY, prefix / "lib" / "longhaul")
        link = self.scratch() / "link"
        link.symlink_to(program)
        done = subprocess.run([link, "watch", "--json", "--", "true"], capture_output=True, check=True)
        self.expect(json.loads(done.stderr), {"program.processes": 1})

    def test_without_it_nothing_is_run(self):
        done = subprocess.run([self.install(self.scratch()), "watch", "--", "echo", "ran"], capture_output=True)
        self.assertEqual((done.returncode, done.stdout), (1, b""))
        self.assertIn(b"cannot find liblonghaul-preload.so", done.stderr)


class Outside(harness.Case):
    def test_what_cannot_be_watched_is_named(self):
        for arguments, status, words in [(["-d", "nosuch0"], 1, "no RDMA device nosuch0"),
                                         (["--pid", 2**31 - 1], 1, "no process 2147483647"),
                                         (["--pid", 1, "--", "true"], 2, "already runs"),
                                         (["--time", 1, "--", "true"], 2, "already runs")]:
            with self.subTest(arguments):
                done = harness.run("watch", *arguments)
                self.assertEqual((done.returncode, done.stdout), (status, ""))
                self.assertIn(words, done.stderr)


if __name__ == "__main__":
    unittest.main()

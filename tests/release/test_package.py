"""Builds the packages, unpacks one into a scratch root, and uses what is in it."""
import json
import os
import pathlib
import pty
import re
import select
import shutil
import subprocess
import tempfile
import time
import unittest

import harness

BUILD = pathlib.Path(harness.PROGRAM).parent


def output(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300, **options)
    if done.returncode != 0:
        raise AssertionError(f"{words} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def read_until(terminal, pattern):
    seen, deadline = b"", time.monotonic() + 60
    while not (found := re.search(pattern, seen.decode(errors="replace"))):
        if not select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0]:
            raise AssertionError(f"no {pattern} in {seen}")
        seen += os.read(terminal, 4096)
    return found


class Package(harness.Case):
    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        output("cpack", "-G", "DEB;RPM", "-B", cls.folder, cwd=BUILD)
        [cls.deb], [cls.rpm] = cls.folder.glob("longhaul_*.deb"), cls.folder.glob("longhaul-*.rpm")
        cls.root = cls.folder / "root"
        output("dpkg-deb", "-x", cls.deb, cls.root)
        cls.program, cls.share = cls.root / "usr/bin/longhaul", cls.root / "usr/share"
        listing = output(cls.program, "--help").split("Examples:\n")[0]
        cls.commands = re.findall(r"^  (\w+)", listing, re.M)

    def options(self, command):
        return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", output(self.program, command, "--help"), re.M)

    def test_the_packaged_program_does_the_main_job_without_the_sources(self):
        for folder in ("tools", "core", "docs", "build"):
            self.assertTrue(bytes(harness.ROOT / folder) not in self.program.read_bytes(), folder)
        work = self.scratch()
        shutil.copy(harness.DATA / "captures/window-129.pcap.gz", work / "slow.pcap.gz")
        words = ["analyze", "slow.pcap.gz", "--json", "--html", "slow.html"]
        result = json.loads(output(self.program, *words, cwd=work, env={}))
        self.expect(result, {"limit": "nic-window", "flows.0.window_packets": 129})
        self.assertIn("<svg", (work / "slow.html").read_text())

    def test_the_packaged_program_finds_its_library(self):
        shown = output(self.program, "watch", "--", "/bin/cat", "/proc/self/maps", env={})
        self.assertIn(str(self.root.resolve() / "usr/lib/longhaul/liblonghaul-preload.so"), shown)

    def test_the_deb_depends_on_what_the_program_loads_and_only_suggests_the_lab(self):
        depends = output("dpkg-deb", "-f", self.deb, "Depends")
        for name in "libibverbs1 librdmacm1 ibverbs-providers libmnl0 libpcap libjansson4 libsodium libzstd1".split():
            self.assertIn(name, depends)
        self.assertNotIn("qemu", depends)
        self.assertIn("qemu-system-x86", output("dpkg-deb", "-f", self.deb, "Suggests"))

    def test_the_rpm_uses_the_names_of_rhel_and_owns_no_shared_folder(self):
        query = ["rpm", "--dbpath", self.scratch(), "-qp", self.rpm]
        self.assertLessEqual({"libibverbs", "librdmacm", "libmnl", "libpcap", "jansson", "libsodium"},
                             set(output(*query, "--requires").split()))
        self.assertIn("perftest", output(*query, "--suggests"))
        paths = output(*query, "--list").split()
        self.assertLessEqual({"/usr/bin/longhaul", "/usr/share/man/man1/longhaul-bw.1.gz",
                              "/usr/lib/systemd/system/longhaul-nightly@.timer",
                              "/usr/lib/systemd/system/longhaul.service", "/usr/share/zsh/site-functions/_longhaul"},
                             set(paths))
        self.assertEqual([path for path in paths if "longhaul" not in path], [])

    def test_cmake_installs_under_any_prefix(self):
        prefix = self.scratch()
        output("cmake", "--install", BUILD, "--prefix", prefix)
        self.assertRegex(output(prefix / "bin/longhaul", "--version"), r"^longhaul \d")
        self.assertTrue((prefix / "share/man/man1/longhaul.1").is_file())
        self.assertTrue((prefix / "share/doc/longhaul/docs/schema/common.json").is_file())

    def test_the_unit_is_valid_confined_and_not_enabled(self):
        unit = self.scratch() / "longhaul.service"
        text = (self.root / "usr/lib/systemd/system/longhaul.service").read_text()
        unit.write_text(text.replace("ExecStart=longhaul ", f"ExecStart={self.program} "))
        verified = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
        self.assertEqual(verified.returncode, 0, verified.stderr)
        self.assertNotIn("longhaul.service", verified.stderr)
        output("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
        self.assertEqual(list(self.root.rglob("*.wants")), [])
        self.assertNotRegex(output("dpkg-deb", "-I", self.deb, "postinst"), r"systemctl (enable|start)")

    def test_each_command_has_a_man_page_with_all_its_options(self):
        self.assertIn("analyze", self.commands)
        for command in self.commands:
            page = self.share / f"man/man1/longhaul-{command}.1.gz"
            self.assertEqual(output("mandoc", "-Tlint", "-Werror", page), "")
            text = re.sub(".\b", "", output("mandoc", "-Tascii", page))
            self.assertEqual(len(self.options(command)) > 0, command != "pair", command)  # pair alone has none
            for option in self.options(command):
                self.assertIn(option, text, command)
        overview = re.sub(".\b", "", output("mandoc", "-Tascii", self.share / "man/man1/longhaul.1.gz"))
        self.assertEqual(re.findall(r"longhaul-(\w+)\(1\)", overview), self.commands)

    def check_completion(self, shell, setup):
        """Types each line and a tab into a real shell, in which longhaul only shows its arguments."""
        work = self.scratch()
        (work / "slow link.pcap").touch()
        terminal, far_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        process = subprocess.Popen(shell, stdin=far_end, stdout=far_end, stderr=far_end, cwd=work,
                                   env={"PATH": os.environ["PATH"], "HOME": work, "TERM": "xterm"},
                                   start_new_session=True)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        os.close(far_end)
        os.write(terminal, f"{setup}; PS1='ready''%% '; longhaul() {{ (IFS=,; echo \"got=<$*\"'>'); }}\n".encode())
        for typed, completed in [("ana", "analyze"), ("bdp --dist", "bdp,--distance"), ("bw --op r", "bw,--op,read"),
                                 ("bw --op=s", "bw,--op=send"), ("analyze sl", "analyze,slow link.pcap"),
                                 ("report --html sl", "report,--html,slow link.pcap"), ("bdp -q sl", "bdp,-q,sl"),
                                 ("analyze --fail-on nic-w", "analyze,--fail-on,nic-window")]:
            os.write(terminal, f"longhaul {typed}\t\n".encode())
            self.assertEqual(read_until(terminal, r"(?s)got=<([^$>]*)>.*ready%")[1], completed)

    def test_bash_completes(self):
        self.check_completion(["bash", "--norc", "-i"], f". {self.share}/bash-completion/completions/longhaul")

    def test_zsh_completes(self):
        self.check_completion(["zsh", "-f", "-i"],
                              f"fpath=({self.share}/zsh/vendor-completions $fpath); autoload compinit; compinit -u -D")


if __name__ == "__main__":
    unittest.main()

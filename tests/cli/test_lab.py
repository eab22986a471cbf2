"""What the lab does before it boots. tests/lab has the rest."""
import os
import shutil
import unittest

import harness


class Refusals(harness.Case):
    def test_wrong_usage(self):
        for words, says in [(["--rtt", "5"], "unit"), (["--loss", "200%"], "loss"), (["--hop-mtu", "500"], "1,?280"),
                            (["--change"], "only inside the lab"), (["--iwarp", "--window", "9"], "TCP's window"),
                            (["--no-server"], "needs the server")]:
            self.refused("lab", *words, status=2, says=says)

    def test_limits(self):
        for words, says in [(["--rtt", "10.001s"], "limit of 10 s"), (["--rate", "10.001T"], "limit of 10 Tb/s"),
                            (["--return-rate", "1b/s"], "the least, 1 kb/s")]:
            self.refused("lab", *words, status=2, says=says, **harness.CAPPED)

    def test_missing_packages_are_named_and_nothing_is_left(self):
        programs, temporary = self.scratch(), self.scratch()
        for name in "uname", "rm":
            os.symlink(shutil.which(name), programs / name)
        self.refused("lab", "--", "true", env={"PATH": str(programs), "TMPDIR": str(temporary)}, status=1,
                     says="apt-get install qemu-system-x86 .*cpio")
        self.assertEqual(os.listdir(temporary), [])

    def test_a_cache_that_cannot_be_made_is_named(self):
        self.refused("lab", "--", "true", env={"XDG_CACHE_HOME": "/dev/null"}, status=1, says="XDG_CACHE_HOME")


if __name__ == "__main__":
    unittest.main()

"""The lines that remedies print, run on real verbs."""
import re
import unittest

import guest

RUN_PERFTEST = """
line=$(longhaul bw far -t 2 -s 4K -D 1 $options --json | grep -om1 'ib_write_bw [^"]*') && echo "$line"
line="${line/-D 10/-n 5} -p 18700"
server=${line/ far / }
${server/-d rxa/-d rxb} >/dev/null &
eval "$ready" && $line && wait $!
"""


class PrintedLines(guest.Case):
    options = ["--rtt", "20ms", "--rate", "8M"]
    step_limit_s = 60
    steps = {
        "verbs": "options='-m 1024' ready='listening 18700'" + RUN_PERFTEST,
        "rdma_cm": "options=-R ready='until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done'"
                   + RUN_PERFTEST,
        "reverse": "longhaul bw far -t 2 -s 4K -D 1 --reverse --json",
    }

    def printed(self, name):
        out = self.step(name).stdout
        self.assertRegex(out, r"(?m)^ 4096 +[1-9]")
        return out

    def test_perftest_runs_on_the_device_and_gid_that_longhaul_used(self):
        self.assertRegex(self.printed("verbs"), r"^ib_write_bw .* -m 1024 .* -d rxa -x (\d+) (?s:.*)GID index +: \1\b")

    def test_rdma_cm_is_left_to_choose_the_mtu_and_the_gid(self):
        line = self.printed("rdma_cm").splitlines()[0]
        self.assertIn(" -d rxa -R ", line)
        self.assertIsNone(re.search(" -[mx] ", line))

    def test_the_far_ends_device_is_not_named_at_this_end(self):
        longhaul, where, perftest = self.result("reverse")["findings"][0]["remedies"][0]["lines"]
        self.assertRegex(longhaul, "^longhaul bw far --reverse -q")
        self.assertIn("at the far end", where)
        self.assertRegex(perftest, " -d rxb .* HOST$")


if __name__ == "__main__":
    unittest.main()

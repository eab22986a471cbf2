"""Other people's programs give the same results with and without boost, and more random programs hold.

It takes too long for tools/check, and needs Debian's python3-pyverbs and rdma-core:

    LONGHAUL=build-strict/longhaul python3 tests/lab/long_boost.py
"""
import re
import unittest

from test_boost import SANITIZERS, Case, Programs, Promises, boosted, sanitized

PYVERBS = "test_atomic test_cq test_fork test_mr test_parent_domain test_qp test_relaxed_ordering test_shared_pd"

# With --lanes, a short link is striped too, and a program that spins is then quick enough in the lab.
FORMS = {"alone": "", "boosted": "longhaul boost --lanes 4 --save {}.json --"}
CM_LISTENING = "until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done"
STRIPED = {
    "write": "ib_write_bw -s 512K", "write-cm": "ib_write_bw -s 512K -R", "write-both-ways": "ib_write_bw -s 512K -b",
    "write-qps": "ib_write_bw -s 512K -q 2", "write-list": "ib_write_bw -s 512K -l 2", "read": "ib_read_bw -s 512K",
    "read-events": "ib_read_bw -s 512K -e -t 1", "write-lat": "ib_write_lat -s 512K", "read-lat": "ib_read_lat -s 512K",
}
PASSED = {
    "send": "ib_send_bw -s 512K", "send-srq": "ib_send_bw -s 64K --use-srq", "send-lat": "ib_send_lat -e",
    "atomic": "ib_atomic_bw", "atomic-lat": "ib_atomic_lat", "small-lat": "ib_write_lat", "uc": "ib_write_bw -c UC",
    "ud": "ib_send_bw -c UD -s 1K",
}


def perftest(name, form, command):
    ready = CM_LISTENING if "-R" in command else "listening 18515"
    command += " -F -m 1024 -n 6"
    return (f"{FORMS[form].format(name + '-server')} {command} -d rxb >/dev/null & server=$!; {ready}\n"
            f"{FORMS[form].format(name)} {command} -d rxa far && wait $server")


def ucx(name, form, test):
    return f"""export UCX_IB_PATH_MTU=1024; echo "x -d rxa:1" >near; echo "x -d rxb:1" >far
               {FORMS[form].format(name + '-server')} ucx_perftest -b far >/dev/null & server=$!; listening 13337
               {FORMS[form].format(name)} ucx_perftest far -b near -d rxa:1 -x rc_verbs -t {test} -D zcopy \\
                   -s 524288 -n 6 -w 1 && wait $server"""


class Pyverbs(Case):
    """The tests that rdma-core has for RC, and whatever else is in the same files."""
    options = ["--rtt", "0ms", "--no-server"]
    step_limit_s = 600
    time_limit_s = 3600
    steps = {
        "unpack": "cp -r /usr/share/doc/rdma-core/tests /tmp && cd /tmp/tests && rm test_{mlx5,efa,cuda}* "
                  "&& gunzip *.gz",
        **{form: f"{prefix.format('pyverbs')} /usr/bin/python3 /tmp/tests/run_tests.py --dev rxa --gid 1 -v "
                 + " ".join(f"-k {name}" for name in PYVERBS.split()) for form, prefix in FORMS.items()},
    }

    def test_each_has_the_same_result(self):
        alone, under_boost = (dict(re.findall(r"^\w+ \((\S+)\)\n?.* \.\.\. (\w+)", self.done[form].stderr, re.M))
                              for form in FORMS)
        print({result: list(alone.values()).count(result) for result in set(alone.values())})
        self.assertGreater(list(alone.values()).count("ok"), 40)
        self.assertEqual(alone, under_boost)


class Tools(Case):
    options = ["--rtt", "1ms", "--no-server"]
    step_limit_s = 5
    time_limit_s = 3600
    steps = {
        **{f"{name}-{form}": perftest(name, form, command)
           for name, command in (STRIPED | PASSED).items() for form in FORMS},
        **{f"{test}-{form}": ucx(test, form, test) for test in ("put_bw", "get") for form in FORMS},
    }

    def test_each_runs_both_ways_and_what_can_be_striped_is(self):
        for name in [*STRIPED, *PASSED, "put_bw", "get"]:
            with self.subTest(name):
                self.step(f"{name}-alone")
                self.step(f"{name}-boosted")
                self.done[name] = self.done[f"{name}-boosted"]
                self.assertEqual(self.striped_bytes(name) > 0, name not in PASSED)


class Iwarp(Case):
    options = ["--iwarp", "--rtt", "10ms", "--no-server"]
    steps = {"rping": Programs.steps["rping"]}

    def test_it_passes_through_and_the_report_says_so(self):
        self.expect(self.report("rping"), {"program.exit_status": 0, "qps.0.boost": "iwarp"})


class Random(Case):
    files = Promises.files
    step_limit_s = 1200
    time_limit_s = 3600
    steps = {
        "random": boosted("random", "./boosted_traffic random 100 8"),
        "loss": "wan --loss 1%; " + boosted("loss", "./boosted_traffic unfenced 200 6"),
        **{name: "wan --loss 0.5%; " + sanitized(name, name, "unfenced 302 2") for name in SANITIZERS},
    }

    def test_they_hold(self):
        for name in self.steps:
            with self.subTest(name):
                self.assertGreater(self.striped_bytes(name), 200000)


del Programs, Promises  # or they would run here too

if __name__ == "__main__":
    unittest.main()

"""boost on real verbs. tests/boosted is a program that checks its own results; the rest are Debian's."""
import json
import pathlib
import re
import unittest

import guest
import harness

BUILD = pathlib.Path(harness.PROGRAM).parent
SANITIZERS = ("address", "thread")
FAILURES = ("write-refused", "read-refused", "local-error", "peer-error", "peer-reset", "peer-destroyed",
            "peer-killed", "rights", "own-error", "own-destroyed")
OTHER_CASES = ("no-polling", "full-queue", "bind", "one-poll", "one-poll-extended", "new-regions")
PRINTING_CASES = ("idle", "timers-for-ever", "timers-counted")


def boosted(name, command, options=""):
    return f"longhaul boost {options} --save {name}.json -- {command}"


def sanitized(name, sanitizer, words):
    return boosted(name, f"env LD_PRELOAD=./liblonghaul-preload-{sanitizer}.so ./boosted_traffic_{sanitizer} {words}")


def reads(name, server="longhaul boost --", options="", flags="-n 24", host="far"):
    """READs wait for events, and so are quick in the lab."""
    tool = f"ib_read_bw -F -e -m 1024 -u 18 -s 64K -o 1 --report_gbits {flags}"
    return (f"{server} {tool} -d rxb >/dev/null & server=$!; listening 18515\n"
            + boosted(name, f"{tool} -d rxa {host}", options) + " && wait $server")


def with_few_objects(count, script):
    """The far device lets the script make only so many QPs, CQs, regions and the like."""
    return f"""mkdir -p /run/groups; mountpoint -q /run/groups || mount -t cgroup2 none /run/groups
               echo +rdma >/run/groups/cgroup.subtree_control; mkdir /run/groups/{count}
               echo rxb hca_object={count} >/run/groups/{count}/rdma.max; echo $$ >/run/groups/{count}/cgroup.procs
               {script}"""


class Case(guest.Case):
    options = ["--rtt", "20ms", "--rate", "100M", "--no-server"]
    files = [BUILD / "tests" / "boosted_traffic"]
    step_limit_s = 120

    def report(self, name):
        self.step(name)
        return harness.validate(json.loads((self.folder / f"{name}.json").read_text()))

    def striped_bytes(self, name):
        return sum(qp["striped_bytes"] or 0 for qp in self.report(name)["qps"])

    def summaries(self, name, finding_id):
        return [finding["summary"] for finding in self.report(name)["findings"] if finding["id"] == finding_id]


class Promises(Case):
    files = Case.files + [path for sanitizer in SANITIZERS for path in (
        BUILD / "tests" / f"boosted_traffic_{sanitizer}", BUILD / f"liblonghaul-preload-{sanitizer}.so")]
    steps = {
        "plain": "./boosted_traffic random 3 1 && ./boosted_traffic case "
                 + " ".join(FAILURES[:4] + ("peer-killed",) + OTHER_CASES[1:4]),
        "random": boosted("random", "./boosted_traffic random 5 2"),
        # A request that waits out a timeout makes the next ones pass unstriped, so chance decides how much is striped.
        # Every program must hold, and they go on until enough has been.
        "loss": """wan --loss 1%; striped=0
                   for ((seed = 12; seed < 20 && striped <= 200000; seed += 2)); do
                       longhaul boost --save loss.json -- ./boosted_traffic unfenced $seed 2 >&2 || exit
                       for bytes in $(sed -n 's/^   "striped_bytes": \\([0-9]*\\).*/\\1/p' loss.json); do
                           ((striped += bytes))
                       done
                   done
                   echo $striped""",
        "address": sanitized("address", "address", "random 7 1") + " && " + sanitized(
            "address-cases", "address", "case read-refused own-destroyed"),
        "thread": sanitized("thread", "thread", "random 7 1") + " && " + sanitized(
            "thread-cases", "thread", "case read-refused own-destroyed"),
        **{name: boosted(name, f"./boosted_traffic case {name}") for name in FAILURES + OTHER_CASES + PRINTING_CASES},
    }

    def test_the_checks_hold_for_a_plain_qp(self):
        self.step("plain")

    def test_random_programs_in_every_style_also_with_loss_and_sanitizers(self):
        self.assertGreater(int(self.step("loss").stdout), 200000)
        for name in ("random", *SANITIZERS):
            with self.subTest(name):
                self.assertGreater(self.striped_bytes(name), 200000)

    def test_failures_and_corner_cases_are_as_on_a_plain_qp(self):
        for name in FAILURES + OTHER_CASES:
            with self.subTest(name):
                self.assertGreater(self.striped_bytes(name), 300000)

    def test_an_idle_program_uses_no_processor(self):
        self.assertLess(float(self.step("idle").stdout), 0.001)

    def test_timers_are_changed_only_where_that_is_safe_and_the_report_says_so(self):
        self.assertEqual(self.step("timers-for-ever").stdout, "18 12\n")
        self.assertRegex(" ".join(self.summaries("timers-for-ever", "timer-changed")), "from 14 .* to 18 .* 655 ms")
        self.assertEqual(self.step("timers-counted").stdout, "20 0\n")
        self.assertEqual(self.summaries("timers-counted", "timer-changed"), [])


class Programs(Case):
    steps = {
        "stream": "wan --rtt 100ms --netem 'limit 670'; "  # 565 packets are on the wire, which leaves a queue of 116 KB
                  + boosted("stream", "./boosted_traffic stream immediate 16"),
        "limited": boosted("limited", "./boosted_traffic stream send 6", "--lanes 5 --rate-limit 60M"),
        "read": "wan --rtt 50ms; " + reads("read", flags="-n 250"),
        "watched": reads("watched").replace("longhaul boost", "longhaul watch"),
        "no-peer": reads("no-peer", server=""),
        "wrong-key": "echo 'the key of someone else' >other\n"
                     + reads("wrong-key", "longhaul boost --key-file other --"),
        "short-link": "wan --rtt 0ms; " + reads("short-link"),
        "no-answer": "ip -n wan rule add pref 3 ipproto tcp dport 18526-18700 blackhole\n"
                     + reads("no-answer") + "; status=$?; ip -n wan rule del pref 3; exit $status",
        "no-resources": with_few_objects(4, reads("no-resources")),
        "few-lanes": with_few_objects(12, reads("few-lanes")),
        "send": """tool="ib_send_bw -F -e -m 1024 -s 512K -n 5"; longhaul boost -- $tool -d rxb & listening 18515
                   longhaul boost --save send.json -- $tool -d rxa far && wait $!""",
        "rping": """longhaul boost --save rping.json -- rping -s -a 198.51.100.1 -C 4 -S 65000 &
                    until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
                    longhaul boost -- rping -c -a 198.51.100.1 -I 192.0.2.1 -C 4 -S 65000 -V && wait $!""",
        "qperf": """wan --rtt 50ms; longhaul boost -- qperf >/dev/null & listening 19765
                    longhaul boost --save qperf.json -- qperf far -cm1 -t 1 -m 1M -ub rc_rdma_write_bw
                    status=$?; qperf far quit; exit $status""",
    }

    def test_one_qp_fills_the_link_within_ten_round_trips_and_overflows_no_shallow_queue(self):
        figures = json.loads(self.step("stream").stdout)
        self.assertGreater(figures["goodput_bps"], 80e6)
        self.assertLess(figures["steady_from_s"], 1)
        self.assertEqual(self.report("stream")["counters"], [])
        self.expect(self.report("stream"), {"groups.0.qps": 1})

    def test_lanes_and_a_rate_limit_are_kept_to(self):
        self.assertEqual(self.report("limited")["qps"][0]["lanes"], 5)
        self.assertAlmostEqual(json.loads(self.step("limited").stdout)["goodput_bps"], 60e6, delta=2e6)

    def test_perftest_is_not_held_by_its_read_depth_of_one(self):
        gigabits = float(re.search(r"^ *65536\s.*", self.step("read").stdout, re.M)[0].split()[3])
        self.assertGreater(gigabits, 0.06)  # alone it gets 64 KiB in each 50 ms, or 0.01
        self.expect(self.report("read"), {"limit": "link", "qps.0.boost": "striped"})

    def test_watch_offers_boost_with_a_rate(self):
        remedies = self.report("watched")["findings"][0]["remedies"]
        offer, = (remedy for remedy in remedies if remedy["lines"] == ["longhaul boost -- PROGRAM"])
        self.assertGreater(offer["goodput_bps"], 2 * self.report("watched")["goodput_bps"])

    def test_without_lanes_the_program_runs_and_the_report_says_why(self):
        for name in ("no-peer", "wrong-key", "short-link", "no-answer", "no-resources"):
            with self.subTest(name):
                self.expect(self.report(name), {"qps.0.boost": name, "qps.0.lanes": 0, "qps.0.payload_bytes": 24 << 16})
                self.assertEqual(len(self.summaries(name, "not-boosted")), 1)

    def test_it_makes_do_with_the_lanes_that_it_can_get(self):
        self.assertIn(self.report("few-lanes")["qps"][0]["lanes"], range(1, 9))
        self.assertIn("More lanes were wanted", json.dumps(self.report("few-lanes")["findings"]))

    def test_the_report_says_what_sends_left_behind(self):
        self.assertRegex(json.dumps(self.report("send")["findings"]), "a SEND cannot be cut.*2.5 MiB of payload")

    def test_programs_that_connect_by_rdma_cm(self):
        self.expect(self.report("rping"), {"program.exit_status": 0})
        self.assertGreater(self.striped_bytes("qperf"), 2e6)


class OwnQp(Case):
    """Eight WRITEs of 64 KiB, checked byte for byte, which are too few to fill the link."""
    options = ["--rtt", "100ms", "--rate", "100M", "--window", "129", "--no-server"]
    RUN = """longhaul boost -- longhaul serve --once >/dev/null & listening 18525
             longhaul boost --save {0}.json -- longhaul bw far -m 1024 -t 8 -n 400 --verify --quiet --json && wait"""
    steps = {"small": RUN.format("small"), "large": "wan --window 4096; " + RUN.format("large")}

    def test_lanes_are_kept_only_where_the_window_is_the_limit(self):
        for name, outcome in ("small", "striped"), ("large", "no-gain"):
            with self.subTest(name):
                self.expect(self.report(name), {"qps.0.boost": outcome})
                self.expect(self.result(name), {"directions.0.corrupt_messages": 0})
        self.assertGreater(self.result("small")["goodput_bps"], 15e6)  # alone it gets 10
        self.assertGreater(self.result("large")["goodput_bps"], 28e6)  # striped throughout it gets 21


if __name__ == "__main__":
    unittest.main()

"""watch -- COMMAND on real verbs: Debian's own programs, and one of ours for the calls that they do not make."""
import json
import pathlib
import re
import unittest

import guest
import harness
from harness import near

LAB_TRAFFIC_BYTES = 60 * 4096


def perftest(name, tool, both, client=""):
    common = f"-F -m 1024 -u 16 {both}"
    return (f"{tool} -d rxb {common} >/dev/null & server=$!; listening 18515\n"
            f"longhaul watch --save {name}.json -- {tool} -d rxa {common} {client} --report_gbits far && wait $server")


def ours(name, *words):
    return f"longhaul watch --save {name}.json -- ./lab_traffic {' '.join(words or [name])}"


class Watch(guest.Case):
    options = ["--rtt", "20ms", "--rate", "100M", "--no-server"]
    files = [pathlib.Path(harness.PROGRAM).parent / "tests" / "lab_traffic"]
    step_limit_s = 30
    # The runs are short, since a program that spins is slow in the lab.
    steps = {
        "window": perftest("window", "ib_write_bw", "-n 30 -t 16 -Q 1"),
        "queue": perftest("queue", "ib_write_bw", "-n 24 -t 2 -s 16K"),
        "read": perftest("read", "ib_read_bw", "-e -n 30 -o 1 -s 16K"),
        "link": perftest("link", "ib_write_bw", "-n 20 -t 8 -Q 1 -q 4"),
        "limited": perftest("limited", "ib_write_bw", "-n 40 -s 8K -Q 1",
                            client="--rate_limit=0.01 --rate_limit_type=SW --burst_size=1"),
        "loss": "wan --forward-loss 5%\n" + perftest("loss", "ib_write_bw", "-n 32 -s 8K -t 16 -Q 1 -u 14"),
        "rping": """longhaul watch --save rping.json -- rping -s -a 198.51.100.1 -C 10 -S 60000 &
                    until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
                    rping -c -a 198.51.100.1 -I 192.0.2.1 -C 10 -S 60000 -V && wait $!""",
        "qperf": """wan --rtt 100ms; qperf >/dev/null & listening 19765
                    longhaul watch --save qperf.json -- qperf far -cm1 -t 3 -m 256K -ub rc_rdma_write_bw
                    qperf far quit""",
        # The server takes all its settings from the client, apart from those in a batch file.
        "ucx": """export UCX_IB_PATH_MTU=1024; echo "put -d rxa:1" >near; echo "put -d rxb:1" >far
                  ucx_perftest -b far >/dev/null & listening 13337
                  longhaul watch --save ucx.json -- ucx_perftest far -b near -d rxa:1 -x rc_verbs -t put_bw -D zcopy \\
                      -s 65536 -n 24 -w 1 && wait $!""",
        "extended": ours("extended", "wr", "ex", "srq"),
        "unanswered": "wan --forward-loss 100%\ntimeout 5 " + ours("unanswered"),
        **{name: ours(name) for name in ("dlvsym", "fork", "crash", "paced", "late", "rnr")},
    }

    def watched(self, name, status=0):
        self.step(name, status)
        return harness.validate(json.loads((self.folder / f"{name}.json").read_text()))

    def expect_perftest(self, name, values, **findings):
        """The rate is also held to perftest's own."""
        gigabits = re.search(r"#bytes.*\n(?:\s+\S+){3}\s+(\S+)", self.step(name).stdout)[1]
        self.expect(self.watched(name), {"goodput_bps": near(float(gigabits) * 1e9, 0.1), **values}, **findings)

    def expect_ours(self, name, values, **findings):
        self.assertIn("intact", self.step(name).stdout)
        self.expect(self.watched(name), {"qps.0.payload_bytes": LAB_TRAFFIC_BYTES, **values}, **findings)

    def test_a_deep_queue_meets_the_window(self):
        self.expect_perftest("window", {
            "limit": "nic-window", "confidence": "high", "rtt_ns": near(20e6, 0.03), "groups.0.window_packets": 129,
            "qps.0.command": "ib_write_bw", "qps.0.device": "rxa", "qps.0.peer": "198.51.100.1", "qps.0.op": "write",
            "qps.0.size_bytes": 65536, "qps.0.depth": 16, "qps.0.mtu": 1024, "qps.0.ack_timeout_ns": 4096 << 16})

    def test_a_shallow_queue_is_the_send_queue(self):
        self.expect_perftest("queue", {"limit": "send-queue", "confidence": "high", "qps.0.depth": 2})

    def test_one_read_at_a_time_is_the_read_depth(self):
        self.expect_perftest("read", {"limit": "read-depth", "qps.0.read_depth": 1})

    def test_qps_that_fill_the_link_together_are_one_group(self):
        self.expect_perftest("link", {"limit": "link", "groups.0.qps": 4, "qps.3.limit": "link"})

    def test_a_paced_sender_is_the_limit(self):
        self.expect_perftest("limited", {"limit": "sender", "goodput_bps": near(10e6, 0.02)})
        self.expect_ours("paced", {"limit": "sender", "goodput_bps": near(8 * 4096 / 6e-3, 0.02)})

    def test_a_program_that_polls_late_is_the_limit(self):
        self.expect_ours("late", {"limit": "sender"})

    def test_loss_and_rnr_naks_come_from_the_counters(self):
        self.expect(self.watched("loss"), {"limit": "loss"})
        self.expect_ours("rnr", {"limit": "receiver-not-ready", "qps.1.fewest_receives_left": 0})

    def test_a_qp_that_retries_for_ever_is_unreachable(self):
        self.expect(self.watched("unanswered", 124), {"limit": "unreachable", "program.signal": 15})

    def test_rping_connects_by_rdma_cm_and_has_one_request_at_a_time(self):
        self.expect(self.watched("rping"), {"limit": "send-queue", "rtt_ns": near(20e6, 0.03), "qps.0.depth": 1})

    def test_qperf_forks_and_meets_the_window(self):
        megabits = re.search(r"bw += +(\S+) Mb", self.step("qperf").stdout)[1]
        self.expect(self.watched("qperf"), {"limit": "nic-window", "goodput_bps": near(float(megabits) * 1e6, 0.1)})

    def test_ucx_loads_verbs_as_a_plug_in_and_has_one_request_at_a_time(self):
        mebibytes = re.search(r"Final:.*", self.step("ucx").stdout)[0].split()[6]
        self.expect(self.watched("ucx"), {"limit": "send-queue", "qps.0.depth": 1, "qps.0.peer": "198.51.100.1",
                                          "goodput_bps": near(float(mebibytes) * 8 * 2**20, 0.1)})

    def test_the_extended_verbs_and_an_srq(self):
        self.expect_ours("extended", {"limit": "send-queue", "qps.0.depth": 2, "qps.1.receive_queue": None,
                                      "qps.1.received_bytes": LAB_TRAFFIC_BYTES, "qps.1.fewest_receives_left": 15})

    def test_verbs_that_are_found_with_dlvsym(self):
        self.expect_ours("dlvsym", {"limit": "send-queue", "qps.0.mtu": 1024})

    def test_a_child_process_joins_its_parents_group(self):
        self.expect_ours("fork", {"groups.0.qps": 2, "groups.0.pid": None})

    def test_a_killed_program_is_reported_up_to_then(self):
        self.expect(self.watched("crash", 137), {"limit": "send-queue", "qps.0.payload_bytes": LAB_TRAFFIC_BYTES / 2})


if __name__ == "__main__":
    unittest.main()

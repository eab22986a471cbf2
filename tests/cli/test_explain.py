"""explain, on output recorded in the lab, on the forms that people's tools make of it, and on made-up runs."""
import json
import re
import textwrap
import unittest

from harness import DATA, Case, finding, near

MIB = 8 * 2**20
FLAWS = ["unread-lines", "unit-mismatch", "unit-unknown", "no-result", "run-failed"]
PATTERNS = ["size-dip", "unsteady", "latency-tail", "latency-step"]
LAB = ["--rtt", "100ms", "--rate", "100M"]
BW_HEADING = " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"


def recorded(name):
    return (DATA / "perftest" / name).read_text()


def without(pattern, text):
    return "".join(line for line in text.splitlines(True) if not re.search(pattern, line))


def only_rows(text):
    return without(r"^(?! \d)", text)


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(True))


def as_cells(join):
    def cells(line):
        return re.findall(r"#\w+|[\w.%]+ ?\w*\[[\w/]+\]|[\d.]+", line)
    return lambda text: "\n".join(join(cells(line)) if re.match(r" (\d|#bytes)", line) else line
                                  for line in text.splitlines()) + "\n"


def wrapped(width):
    return lambda text: "".join(textwrap.fill(line, width, initial_indent="> ", subsequent_indent="> ") + "\n"
                                for line in text.splitlines())


def with_decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


def with_thousands(text):
    return re.sub(r"(?m)^ \d.*", lambda row: re.sub(r"(?<![.\d])\d{4,}", lambda n: f"{int(n[0]):,}", row[0]), text)


FORMS = {
    "quoted in mail": prefixed("> > "),
    "wrapped at 72": wrapped(72),
    "wrapped at 56": wrapped(56),
    "in a log": prefixed("2026-03-01T10:00:00.5Z node7[4242]: "),
    "under mpirun": prefixed("[1,0]<stdout>:"),
    "commented out": prefixed("# "),
    "with line numbers": lambda text: "".join(f"{n:6}\t{line}" for n, line in enumerate(text.splitlines(True), 1)),
    "in a code block": lambda text: f"We have 2 hosts, 100 km apart:\n\n```text\n{text}```\n\nIs 1 QP enough?\n",
    "escaped for Markdown": lambda text: re.sub(r"([_#\[\]*])", r"\\\1", text),
    "as a Markdown table": as_cells(lambda cells: "| " + " | ".join(cells) + " |"),
    "as CSV": as_cells(",".join),
    "as CSV with decimal commas": lambda text: with_decimal_commas(as_cells(";".join)(text)),
    "as HTML": lambda text: text.replace("  ", "&nbsp; ").replace("\n", "<br>"),
    "in a JSON string": lambda text: json.dumps({"stdout": text}),
    "on one line": lambda text: " ".join(text.split()),
    "with single spaces": lambda text: re.sub(r"[ \t]+", " ", text),
    "with blank lines": lambda text: text.replace("\n", "\n\n"),
    "with remarks": lambda text: re.sub(r"(?m)^( \d.*)", r"\1  <== see here", text),
    "with decimal commas": with_decimal_commas,
    "with thousands": with_thousands,
    "with non-breaking spaces": lambda text: text.replace(" ", "\u00a0"),
    "from Windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "without its heading": lambda text: without("#bytes", text),
    "with warnings between rows": lambda text: re.sub(
        r"(?m)^(?= \d)", "Conflicting CPU frequency values detected: 1200.000000 != 3400.500000.\n", text),
}


def made_up_bandwidth(rows):
    """Each row is a size, a peak and an average in Gb/s."""
    return "RDMA_Write BW Test\n" + BW_HEADING + "".join(
        f" {size} 5000 {peak:.2f} {mean:.2f} {mean * 1e3 / 8 / size:.6f}\n" for size, peak, mean in rows)


def made_up_latency(rows):
    """Each row is a size, a median, a 99th percentile and a maximum."""
    head = recorded("write-lat.txt").split(" 2       20")[0].replace("data : 0[B]", "data : 220[B]")
    return head + "".join(f" {size} 1000 {p50 - 0.1:.2f} {worst:.2f} {p50:.2f} {p50:.2f} 0.10 {p99:.2f} {worst:.2f}\n"
                          for size, p50, p99, worst in rows)


class Explain(Case):
    def explain(self, text, *options):
        return self.json("explain", *options, stdin=text if isinstance(text, bytes) else text.encode())


class Reading(Explain):
    def test_recorded_bandwidth(self):
        for name, goodput_bps in [("write-bw.txt", 11.20 * MIB), ("write-bw.json", 11.20 * MIB),
                                  ("send-bw.txt", 11.16 * MIB), ("write-bw-cpu.txt", 11.28 * MIB),
                                  ("write-bw-bare.txt", 11.196535 * MIB), ("write-bw-all.txt", 32.62 * MIB),
                                  ("write-bw-send-queue.txt", 2.55e6), ("write-bw-report-both.txt", 192.995e6)]:
            with self.subTest(name):
                self.expect(self.json("explain", DATA / "perftest" / name),
                            {"best.goodput_bps": near(goodput_bps, 1e-4), "best.rtt_ns": None, "limit": "unknown"},
                            has=["result"], lacks=FLAWS)

    def test_only_write_and_send_latency_is_doubled(self):
        for name, rtt_us in [("write-lat.txt", 8000.04), ("send-lat.json", 8000.06), ("send-lat-histogram.txt", 8000),
                             ("send-lat-timed.txt", 7968.18), ("read-lat.txt", 2036.16), ("atomic-lat.txt", 2036.36)]:
            with self.subTest(name):
                self.expect(self.explain(recorded(name)), {"best.rtt_ns": round(rtt_us * 1000)}, lacks=FLAWS + PATTERNS)

    def test_every_form_reads_as_the_clean_text_does(self):
        def figures(result):
            return [{**row, "line": 0} for row in result["bandwidth"] + result["latency"]], result["runs"]
        for name, rows in [("write-bw-all.txt", 23), ("write-lat.txt", 1)]:
            clean = figures(self.explain(recorded(name)))
            self.assertEqual(len(clean[0]), rows)
            for form, change in FORMS.items():
                with self.subTest(name=name, form=form):
                    result = self.explain(change(recorded(name)))
                    self.assertEqual(figures(result), clean)
                    self.expect(result, lacks=FLAWS)

    def test_valid_json_in_any_order(self):
        def valid(name):
            text = re.sub(r"(?m)^([\w.]+) ?:", r'"\1":', recorded(name))
            return json.loads(re.sub(r",(\s*})", r"\1", re.sub(r": ([A-Za-z]\w*)", r': "\1"', text)))
        documents = [valid("send-lat.json"), valid("write-bw.json")]
        for style in [{"indent": 2}, {"indent": 2, "sort_keys": True}, {"separators": (",", ":")}]:
            with self.subTest(style):
                result = self.explain("\n".join(json.dumps(document, **style) for document in documents))
                self.expect(result, {"best.rtt_ns": 8000060, "best.goodput_bps": near(11.2 * MIB, 0.003),
                                     "runs.0.op": "send", "runs.1.op": "write", "runs.1.mtu": 1024}, lacks=FLAWS)

    def test_a_slow_rate_comes_from_the_column_with_more_digits(self):
        self.expect(self.explain(recorded("write-bw-all.txt")), {"bandwidth.0.goodput_bps": 2394 * 2 * 8})

    def test_a_missing_unit_follows_from_the_message_rate(self):
        for name, goodput_bps in [("write-bw.txt", 11.20 * MIB), ("write-bw-send-queue.txt", 2.55e6)]:
            self.expect(self.explain(only_rows(recorded(name))), {"best.goodput_bps": near(goodput_bps, 1e-4)})

    def test_the_message_rate_outranks_a_wrong_heading(self):
        result = self.explain(recorded("write-bw-send-queue.txt").replace("Gb/sec", "MB/sec"))
        self.expect(result, {"best.goodput_bps": 2550000}, has=["unit-mismatch"])

    def test_a_missing_title_is_worked_out_or_left_unknown(self):
        def table(name):
            return without(r"^(?! [\d#])", recorded(name))
        self.expect(self.explain(only_rows(recorded("send-lat-timed.txt"))), {"best.rtt_ns": 7968180})
        self.expect(self.explain(without("ib_|Test", recorded("read-lat.txt"))), {"best.rtt_ns": 2036160})
        self.expect(self.explain(without("ib_|Test", recorded("write-lat.txt"))), {"best.rtt_ns": 8000040})
        self.expect(self.explain(table("read-lat.txt")), {"best.rtt_ns": None}, has=["unit-unknown"])
        self.expect(self.explain(table("read-lat.txt"), "--op", "read"), {"best.rtt_ns": 2036160})
        either = self.explain("I ran ib_read_lat\nand ib_send_lat:\n" + table("read-lat.txt"))
        self.expect(either, {"best.rtt_ns": None})
        second = self.explain(recorded("write-lat.txt") + table("read-lat.txt"))
        self.expect(second, {"latency.0.rtt_ns": 8000040, "latency.1.rtt_ns": None})

    def test_cycles_are_not_taken_for_microseconds(self):
        cycles = recorded("send-lat-cycles.txt")
        for text in [cycles, without("ib_", cycles), without("ib_", cycles).replace("-nan", "812.37")]:
            result = self.explain(text)
            self.expect(result, {"best.rtt_ns": None})
            self.assertIn("CPU cycles", finding(result, "unit-unknown")["summary"])

    def test_round_microseconds_are_not_taken_for_cycles(self):
        self.expect(self.explain(recorded("send-lat-cycles.txt").replace(" -C", "")), {"best.rtt_ns": 7999959000})
        bare = without("ib_", recorded("write-lat.txt"))
        self.expect(self.explain(bare), {"best.rtt_ns": 8000040})
        self.expect(self.explain(re.sub(r"(?m)^ 2 .*", " 2 20 2900 4003 4000 3935 12 4003 4003", bare)),
                    {"best.rtt_ns": 8000000})

    def test_both_ends(self):
        client, server = recorded("write-bw-all.txt"), recorded("write-bw-all-server.txt")
        (client_head, client_rows), (server_head, server_rows) = (t.split("[Mpps]\n") for t in (client, server))
        mixed = "".join(a + b for a, b in zip((client_head + "[Mpps]\n").splitlines(True)[::-1],
                                              (server_head + "[Mpps]\n").splitlines(True)[::-1]))
        result = self.explain("".join(mixed.splitlines(True)[::-1]) + client_rows + server_rows)
        self.expect(result, {"runs.0.rows": 23, "runs.0.depth": 5}, lacks=FLAWS)
        self.expect(self.explain(server + client), {"best.goodput_bps": near(32.62 * MIB, 1e-4), "runs.1.depth": 5})

    def test_runs_keep_their_own_settings(self):
        text = recorded("write-bw-full.txt") + recorded("read-lat.txt") + recorded("read-bw-depth.txt")
        for form in [text, FORMS["on one line"](text)]:
            self.assertEqual([(run["op"], run["qps"], run["rows"]) for run in self.explain(form)["runs"]],
                             [("write", 16, 1), ("read", 1, 1), ("read", 1, 1)])

    def test_a_row_pasted_after_a_table_does_not_take_its_settings(self):
        text = recorded("write-bw-window.txt") + "And with 16 QPs:\n" + only_rows(recorded("write-bw-full.txt"))
        self.expect(self.explain(text), {"runs.0.qps": 1, "runs.1.qps": None, "runs.1.rows": 1}, lacks=FLAWS)

    def test_what_a_command_line_leaves_out_is_at_its_default(self):
        table = BW_HEADING + " 65536 5000 50.00 50.00 0.095367\n"
        for command, qps, depth in [("ib_write_bw -F far", 1, 128), ("[me@east ~]$ ib_write_bw 192.0.2.2", 1, 128),
                                    ("ib_write_bw -q 4 -n 8 -d $DEV $PEER", 4, 8),
                                    ("ib_write_bw -q $N far", None, None),
                                    ("ib_write_bw -q 8 far\nib_write_bw -F far", None, None),
                                    ("ib_write_bw -F $OPTIONS far", None, None), ("ib_write_bw -F ... far", None, None),
                                    ("This is what ib_write_bw says", None, None)]:
            with self.subTest(command):
                self.expect(self.explain(f"{command}\n{table}"), {"runs.0.qps": qps, "runs.0.depth": depth})
        self.expect(self.explain(f"ib_write_bw -F far\n{table}", "-q", 2), {"runs.0.qps": 2})

    def test_the_mtu_that_is_printed_under_rdma_cm_is_not_believed_if_it_was_asked_for(self):
        table = "RDMA_Write BW Test\nMtu : 1024[B]\nrdma_cm QPs : ON\n" + BW_HEADING + " 65536 5000 5.00 5.00 0.0095\n"
        for command, options, mtu in [("-R -m 1024", [], None), ("-R", [], 1024), ("-R -m 1024", ["-m", 4096], 4096)]:
            self.expect(self.explain(f"ib_write_bw {command} far\n{table}", *options), {"runs.0.mtu": mtu})

    def test_made_up_layouts_of_other_releases(self):
        for text, values in [
            ("RDMA_Write BW Test\nNumber of qp's running 2\nEach Qp will post up to 100 messages each time\n"
             "Mtu : 2048\n #bytes #iterations BW peak[MB/sec] BW average[MB/sec]\n 65536 5000 901.50 900.25\n",
             {"best.goodput_bps": near(900.25 * MIB, 1e-6), "runs.0.qps": 2, "runs.0.depth": 100, "runs.0.mtu": 2048}),
            ("RDMA_Read Latency Test\n #bytes #iterations t_min[usec] t_max[usec] t_typical[usec]\n"
             " 2 1000 3.10 5.00 3.25\n", {"best.rtt_ns": 3250}),
            (" #bytes #sl #iterations BW peak[MiB/sec] BW average[MiB/sec] MsgRate[Mpps] BW min[MiB/sec]\n"
             " 65536 3 5000 1001.00 1000.00 0.016000 900.00\n", {"best.goodput_bps": 1000 * MIB}),
            ("77: Bandwidth average: 700.5 MB/sec\n", {"best.goodput_bps": near(700.5 * MIB, 1e-6)}),
            ("Latency typical: 2.5 usec\nLatency best   : 2.4 usec\nLatency worst  : 4 usec\n", {"best.rtt_ns": 5000}),
        ]:
            with self.subTest(text):
                self.expect(self.explain(text), values, lacks=FLAWS)

    def test_a_damaged_row_is_named_and_not_misread(self):
        good = " 4096 5000 50.00 50.00 1.525879\n"
        for row in [" 65536 5000 98.O1 98.01 0.186932\n", " 65536 5000 98.01 0.186932\n", " 65536 5000 98.01 9",
                    " 65536 5000 23 277,91 23 277,90 0,372446\n", " 65536 5000 0.00 -98.01 -0.186932\n",
                    " 65536 5000 inf inf inf\n", " 655"]:
            with self.subTest(row):
                result = self.explain(BW_HEADING + good + row)
                self.expect(result, {"best.goodput_bps": 50e9})
                self.assertEqual(finding(result, "unread-lines")["evidence"]["input_line"], 3)

    def test_text_that_is_not_perftest_is_refused(self):
        other_program = "#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n 1024 1000 1.10 1.30 1.20\n"
        for text in ["", "hello\n", "$ ib_write_bw -d mlx5_0 far\n", "\x00\xff\x01" * 99, other_program,
                     "curl: (7) couldn't connect to host\n", "the send latency test is slow\n",
                     "its state is down, so we moved the QP to RTR\n"]:
            with self.subTest(text):
                self.refused("explain", stdin=text.encode(), status=1, says="(?s)no perftest output.*#bytes")
        self.refused("explain", stdin=b"\n65536 5000 900.10 900.00\n", status=1, says="line 2 .*cannot be known")

    def test_wrong_usage(self):
        self.refused("explain", self.scratch() / "absent", status=1, says="cannot open")
        self.refused("explain", "--for", "nfs", status=2, says="--rtt and --rate")
        self.refused("explain", "--mtu", "1500", status=2, says="not an RDMA MTU")


class Failures(Explain):
    def test_each_error_gives_its_cause_and_not_its_consequences(self):
        for text, says in [(recorded("remote-access.txt"), "status 10 .*REM_ACCESS"),
                           (recorded("remote-access-server.txt"), "other end closed"),
                           (recorded("remote-access-server.txt") + recorded("remote-access.txt"), "status 10"),
                           (recorded("no-server.txt"), "TCP connection"), (recorded("no-device.txt"), "did not find"),
                           ("Failed status 5: wr_id 1\nFailed status 13: wr_id 0 syndrom 0x87\n", "status 13"),
                           ("Failed status 99: wr_id 0\n", "unknown status"),
                           ("Failed to modify QP 17 to RTR\n Unable to Connect the HCA's through the link\n", "peer"),
                           ("Couldn't allocate MR\n Couldn't create IB resources\n", "register"),
                           (" Port number 1 state is Down\n", "not active")]:
            with self.subTest(says):
                failed = [f for f in self.explain(text)["findings"] if f["id"] == "run-failed"]
                self.assertEqual(len(failed), 1)
                self.assertRegex(failed[0]["summary"], says)

    def test_made_up_status_12_is_narrowed_down(self):
        error = " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\nscnt=5, ccnt=0\n"
        small = recorded("write-bw-all.txt").split(" 1024       5")[0]
        self.assertIn("MTU is too small", finding(self.explain(small + error), "run-failed")["detail"])
        local = re.sub(r"GID: (00:){2}", "GID: 254:128:", small.split(" 2          5")[0])
        self.assertIn("link-local", finding(self.explain(local + error), "run-failed")["detail"])

    def test_output_that_stops_at_the_heading(self):
        result = self.explain(recorded("write-bw.txt").split(" 65536 ")[0])
        self.expect(result, {"best.goodput_bps": None}, has=["no-result"])


class Patterns(Explain):
    def patterns(self, text):
        return {f["id"]: f["evidence"]["size_bytes"] for f in self.explain(text)["findings"] if f["id"] in PATTERNS}

    def test_recorded_dip(self):
        self.assertEqual(self.patterns(recorded("write-bw-all.txt")), {"size-dip": 8 << 20})

    def test_made_up_bandwidth(self):
        for rows, found in [([(1024, 20, 20), (2048, 40, 39), (4096, 39, 38.5)], {}),
                            ([(1024, 20, 20), (2048, 12, 12), (4096, 40, 40)], {"size-dip": 2048}),
                            ([(4096, 40, 40), (1024, 20, 20)], {}),
                            ([(2, 0.02, 0.01), (4, 0.02, 0.02)], {}),
                            ([(4096, 90, 40)], {"unsteady": 4096}),
                            ([(4096, 0, 40), (4096, 0, 39), (4096, 0, 40)], {}),
                            ([(4096, 0, 40), (4096, 0, 22), (4096, 0, 40)], {"unsteady": 4096})]:
            with self.subTest(rows):
                self.assertEqual(self.patterns(made_up_bandwidth(rows)), found)

    def test_runs_are_held_against_each_other_only_if_their_settings_agree(self):
        fast, slow = (made_up_bandwidth([(2048, rate, rate)]) for rate in (60, 12))
        self.assertEqual(self.patterns(fast + slow), {"unsteady": 2048})
        self.assertEqual(self.patterns(fast + fast), {})
        self.assertEqual(self.patterns(f"ib_write_bw -q 8 far\n{fast}ib_write_bw -F far\n{slow}"), {})

    def test_made_up_latency(self):
        def sweep(step_above):
            medians = {size: 2 + size / 1e4 + 0.5 * (size > step_above) for size in (2**n for n in range(1, 14))}
            return [(size, p50, p50 + 0.1, p50 + 1) for size, p50 in medians.items()]
        for rows, found in [(sweep(1e9), {}), (sweep(220), {"latency-step": 256}),
                            (sweep(1024), {"latency-step": 2048}), ([(2, 2, 2.2, 40)], {"latency-tail": 2}),
                            ([(2, 5000, 5001, 10000)], {"latency-tail": 2})]:
            with self.subTest(found):
                self.assertEqual(self.patterns(made_up_latency(rows)), found)


class Limits(Explain):
    def test_recorded_limits(self):
        for name, values in [("write-bw-default-timeout.txt", {"limit": "nic-window", "window_packets": (115, 129)}),
                             ("write-bw-send-queue.txt", {"limit": "send-queue", "window_messages": (7.5, 8)}),
                             ("read-bw-depth.txt", {"limit": "read-depth", "window_messages": (3.8, 4.1)}),
                             ("write-bw-full.txt", {"limit": "link"})]:
            with self.subTest(name):
                self.expect(self.explain(recorded(name), *LAB), values, has=[values["limit"]])

    def test_a_window_that_sparse_acks_leave_half_empty_stays_a_candidate(self):
        result = self.explain(recorded("write-bw-window.txt"), *LAB)
        self.expect(result, {"window_packets": (66, 70)}, lacks=["send-queue", "loss", "short-timeout"])
        self.assertIn("nic-window", result["candidates"] + [result["limit"]])

    def test_a_short_run_that_filled_the_link_is_not_blamed_on_a_window(self):
        result = self.explain(recorded("write-bw-short.txt"), *LAB)
        self.expect(result, {"limit": "link", "best.goodput_bps": near(5.93 * MIB, 0.002)}, has=["short-run"])
        self.assertIn("last round trip", finding(result, "link")["detail"])

    def test_each_direction_is_held_against_the_link(self):
        result = self.explain(recorded("write-bw-both-ways.txt"), "--rtt", "2ms", "--rate", "100M")
        self.expect(result, {"limit": "link"})

    def test_the_default_timeout_is_too_short_for_100_ms(self):
        self.expect(self.explain(recorded("write-bw-default-timeout.txt"), *LAB), has=["short-timeout"])
        continued = recorded("write-bw-window.txt").replace(" -u 19", " \\\n    -u 19")
        self.expect(self.explain(continued, *LAB), lacks=["short-timeout"])

    def test_too_little_evidence_names_no_limit(self):
        window = recorded("write-bw-window.txt")
        for why, text, options in [
                ("few round trips", recorded("write-bw-short.txt"), ["--rtt", "100ms", "--rate", "10G"]),
                ("more than a link", recorded("write-bw-full.txt"), ["--rtt", "100ms", "--rate", "10M"]),
                ("must be shorter", recorded("write-bw-send-queue.txt"), ["--rtt", "300ms", "--rate", "100M"]),
                ("never acknowledged", window.replace(": RC", ": UC"), LAB),
                ("moves 8 bytes", window.replace("RDMA_Write", "Atomic CMP_AND_SWAP"), LAB),
                ("which operation", only_rows(recorded("write-bw-send-queue.txt")), LAB)]:
            with self.subTest(why):
                result = self.explain(text, *options)
                self.expect(result, {"limit": "unknown"})
                self.assertIn(why, json.dumps(result["findings"][0]))

    def test_what_is_missing_is_named_and_what_was_given_is_not(self):
        table = "ib_write_bw -q $N far\n" + BW_HEADING + " 65536 0 0.00 0.84 0.001602\n"
        for options, missing in [([], "--rtt --rate"), (["--rate", "40G"], "--rtt"), (LAB[:2], "--rate -q -t -m"),
                                 (["--rtt", "5ms", "--rate", "40G", "-q", 1, "-t", 128], "-m"),
                                 (["--rtt", "5ms", "--rate", "40G", "-q", 1, "-t", 128, "-m", 1024], "")]:
            with self.subTest(options):
                remedies = self.explain(table, *options)["findings"][0]["remedies"]
                asked = " ".join(remedy["summary"] for remedy in remedies if "give explain" in remedy["summary"])
                self.assertEqual(" ".join(re.findall(r"\((-[-a-z]+)\)", asked)), missing)

    def test_a_command_line_and_its_table_are_enough_to_rule_out_the_send_queue(self):
        text = "$ ib_write_bw -n 8 -s 50000000 far\n" + BW_HEADING + " 50000000 8 1.30 1.30 0.000003\n"
        self.expect(self.explain(text, "--rtt", "13ms", "--rate", "100G"), {"limit": "nic-window"})

    def test_the_rate_of_a_simulated_run_leads_to_its_limit(self):
        for path, qps, depth, size, limit in [
                ("rate=40G,rtt=5ms,mtu=1024,window=512", 1, 128, 65536, "nic-window"),
                ("rate=10G,rtt=20ms,mtu=4096,window=128", 4, 128, 1 << 20, "nic-window"),
                ("rate=10G,rtt=20ms,mtu=4096,window=320", 1, 128, 65536, "nic-window"),
                ("rate=10G,rtt=20ms,mtu=4096", 2, 16, 65536, "send-queue"),
                ("rate=1G,rtt=2ms,mtu=1024,window=512", 4, 128, 65536, "link"),
                ("rate=1G,rtt=20ms,mtu=4096,loss=1%", 1, 128, 65536, "loss")]:
            with self.subTest(path):
                link = dict(pair.split("=") for pair in path.split(","))
                bps = self.json("bw", "sim:" + path, "-q", qps, "-t", depth, "-s", size, "-D", 2)["goodput_bps"]
                text = (f"ib_write_bw -q {qps} -t {depth} -m {link['mtu']} -D 10 -u 20 far\n{BW_HEADING}"
                        f" {size} 1000 0.00 {bps / 1e9:.2f} {bps / 8e6 / size:.6f}\n")
                result = self.explain(text, "--rtt", link["rtt"], "--rate", link["rate"])
                self.assertIn(limit, [result["limit"]] + result["candidates"] * (result["confidence"] != "high"))

    def test_the_suggested_perftest_line_can_run_where_the_pasted_one_did(self):
        def lines(text):
            return self.explain(text, *LAB)["findings"][0]["remedies"][0]["lines"]
        text = recorded("write-bw-send-queue.txt")
        self.assertRegex(lines(text)[-1], r"^ib_write_bw .* -m 1024 .* -d rxa -x 1 .* 198\.51\.100\.1$")
        self.assertIn("-d rxa -i 2 -x 1 ", lines(text.replace(" -d rxa", " -d rxa -i 2"))[-1])
        self.assertRegex(lines(without("GID index", text))[-1], "^# add -x,")
        self.assertRegex(lines(without("GID index|Device", text))[-1], "^# add -d and -x,")
        by_cm = lines(re.sub(r"(rdma_cm QPs\s*): OFF", r"\1: ON", text))[-1]
        self.assertIn("-d rxa -R ", by_cm)
        self.assertNotRegex(by_cm, " -[mx] ")

    def test_the_bus_is_suspected_at_a_slots_rate_that_nothing_else_explains(self):
        def explain(gbps, rtt):
            return self.explain(f"ib_write_bw -m 4096 -D 10 far\n{BW_HEADING} 65536 1000 0.00 {gbps:.2f} "
                                f"{gbps / 8e-3 / 65536:.6f}\n", "--rtt", rtt, "--rate", "200G")
        result = explain(54, "5us")  # eight lanes of PCIe 3.0
        self.expect(result, {"limit": "pcie", "confidence": "medium"})
        self.assertIn("loss", result["candidates"])
        self.expect(explain(80, "5us"), {"limit": "unknown"})
        self.expect(explain(54, "300us"), {"limit": "nic-window"})  # 512 packets

    def test_options_supply_what_a_bare_table_lacks(self):
        rows = only_rows(recorded("write-bw-send-queue.txt"))
        self.expect(self.explain(rows, *LAB), {"in_flight_bytes": 31875})
        self.expect(self.explain(rows, *LAB, "--op", "write", "-q", 1, "-t", 8, "-m", 1024), {"limit": "send-queue"})

    def test_remedies_for_an_application(self):
        result = self.explain(recorded("write-bw-default-timeout.txt"), *LAB, "--for", "lustre")
        self.assertIn("peer_credits=", json.dumps(result))

    def test_the_text_ends_with_the_next_command(self):
        for name, options, command in [("read-bw-depth.txt", LAB, "tune 198.51.100.1 --op read"),
                                       ("write-bw-all.txt", [], "sweep 198.51.100.1 -s 128K,8M"),
                                       ("write-lat.txt", [], "lat 198.51.100.1"), ("no-server.txt", [], "bw HOST")]:
            with self.subTest(name):
                self.assertIn("longhaul " + command, self.text("explain", DATA / "perftest" / name, *options)
                              .strip().splitlines()[-1])


if __name__ == "__main__":
    unittest.main()

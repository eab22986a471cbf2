"""Text, HTML, CSV and Prometheus, from saved results and from results that were tampered with."""
import csv
import fcntl
import html.parser
import io
import json
import os
import pty
import random
import re
import shlex
import struct
import subprocess
import termios
import unittest

import harness

RESULTS = harness.DATA / "results" / "1"
NO_RESULT = {"longhaul", "serve", "pair", "lab", "report"}
COMMANDS = sorted(set(re.findall(r"^  (\w+) ", harness.run("--help").stdout, re.M)) - NO_RESULT)
HOSTILE = "=1+1,\"<script>&'\\\x1b[2J\x9b\r\n\u202e"
SAMPLE = re.compile(r'(longhaul_[a-z0-9_]+\{(?:\w+="(?:[^"\\\n]|\\["\\n])*",?)+\}) (\S+)')


def saved(command, **changes):
    return {**json.loads((RESULTS / f"{command}.json").read_text()), **changes}


def with_leaves(value, change):
    """Changes every plain value, but for those that make a document a result."""
    if isinstance(value, dict):
        return {key: item if key in ("schema", "command") else with_leaves(item, change) for key, item in value.items()}
    return [with_leaves(item, change) for item in value[:12]] if isinstance(value, list) else change(value)


def finding(**changes):
    return {"id": "nic-window", "severity": "warning", "summary": "A claim.", "evidence": {}, "remedies": [], **changes}


def remedy(summary="Do this.", standing="predicted", goodput_bps=None, lines=()):
    return {"summary": summary, "standing": standing, "goodput_bps": goodput_bps, "lines": lines}


def bare(*findings):
    return {"schema": 1, "command": "bdp", "summary": findings[0]["summary"], "findings": findings}


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags = source, []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))


class Case(harness.Case):
    def show(self, document, *words):
        return self.text("report", "-", *words, stdin=json.dumps(document).encode())

    def rows(self, document, *words):
        rows = list(csv.reader(io.StringIO(self.show(document, "--csv", *words))))
        self.assertEqual({len(row) for row in rows}, {len(rows[0])})
        return [dict(zip(rows[0], row)) for row in rows[1:]]

    def gauges(self, document):
        """Holds the text to the exposition format: a type before each family, no family in two places, no repeats."""
        samples, families = {}, []
        for line in self.show(document, "--prometheus").splitlines():
            if line.startswith("# TYPE "):
                families.append(line.split()[2])
            elif not line.startswith("#"):
                name, value = SAMPLE.fullmatch(line).groups()
                self.assertEqual(name.split("{")[0], families[-1])
                self.assertNotIn(name, samples)
                samples[name] = float(value)
        self.assertEqual(len(families), len(set(families)))
        return samples

    def text_and_page(self, document):
        path = self.scratch() / "page.html"
        return self.show(document, "--html", path), Page(path.read_text())

    def on_terminal(self, document, columns=80, **variables):
        path = self.scratch() / "result.json"
        path.write_text(json.dumps(document))
        terminal, far_end = pty.openpty()
        fcntl.ioctl(far_end, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        env = harness.environment(**{"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "", **variables})
        seen = b""
        with subprocess.Popen([harness.PROGRAM, "report", path], stdout=far_end, env=env) as process:
            os.close(far_end)
            with open(terminal, "rb", buffering=0) as screen, self.assertRaises(OSError):  # how a terminal ends
                while True:
                    seen += screen.read(4096)
        self.assertEqual(process.returncode, 0)
        return seen.decode()


class StoredResults(Case):
    def test_a_result_of_each_command_still_shows_in_every_form(self):
        self.assertEqual(sorted(path.stem for path in RESULTS.glob("*.json")), COMMANDS)
        for command in COMMANDS:
            with self.subTest(command):
                document = harness.validate(saved(command))
                text, page = self.text_and_page(document)
                self.assertIn(document["summary"], " ".join(" ".join(text.splitlines()[:5]).split()))
                self.assertLessEqual(max(map(len, text.splitlines())), 80)
                self.assertRegex(text, r"\A[ -~\n]+\Z")
                self.assertNotRegex(text, r" \n")
                self.assertIn(("h2", {}), page.tags)
                self.assertEqual([tag for tag, attrs in page.tags if "src" in attrs or "href" in attrs], [])
                self.assertNotRegex(page.source, r"url\(|@import|fetch\(")
                self.assertGreater(len(self.rows(document)), 0)
                self.assertGreater(len([name for name in self.gauges(document) if "result_timestamp" not in name]), 0)

    def test_any_value_of_any_type_is_survived(self):
        odd = [None, True, 0, -1, 1e308, -1e308, 5e-324, 2**63 - 1, "", "x" * 5000, "界" * 300, [], [[1]], {"a": {}}]
        for command in COMMANDS:
            for share in (0.2, 1):
                dice = random.Random(f"{command} {share}")
                document = with_leaves(saved(command), lambda leaf: dice.choice(odd) if dice.random() < share else leaf)
                with self.subTest(command=command, share=share):
                    self.assertNotRegex(self.text_and_page(document)[1].source, r"\b-?(nan|inf)\b")
                    self.show(document, "--csv")
                    self.gauges(document)

    def test_text_from_outside_stays_text(self):
        for command in COMMANDS:
            with self.subTest(command):
                document = with_leaves(saved(command), lambda leaf: HOSTILE if isinstance(leaf, str) else leaf)
                text, page = self.text_and_page(document)
                self.assertIn("<script>&'\\?[2J????", text)
                self.assertEqual([tag for tag, _ in page.tags].count("script"), 1)
                cells = [cell for row in self.rows(document) for cell in row.values()]
                self.assertEqual([cell for cell in cells if cell.startswith("=")], [])
                for form in text, page.source, "".join(cells), "".join(self.gauges(document)):
                    self.assertNotRegex(form, "[\x1b\x9b\r\u202e]")

    def test_a_simulated_result_says_so_first_in_every_form(self):
        for simulated in True, False:
            document = saved("sweep", simulated=simulated)
            text, page = self.text_and_page(document)
            self.assertEqual(text.startswith("Simulated"), simulated)
            self.assertEqual("Simulated" in page.source.split("<h1>")[0], simulated)
            self.assertEqual(self.show(document, "--csv").startswith("simulated,"), simulated)
            self.assertEqual({'simulated="true"' in name for name in self.gauges(document)}, {simulated})


class Text(Case):
    def test_the_first_five_lines_hold_the_verdict_the_evidence_and_the_best_remedy(self):
        verdict = finding(
            summary="The NIC's window of 512 packets for each QP holds this transfer to 839 Mb/s, "
                    "which is 2% of the link.",
            evidence={"window_packets": 512, "rtt_ns": 5e6, "bdp_bytes": 25e6, "link_bps": 4e10,
                      "waiting_fraction": 0.98},
            detail="The sender stops in the middle of a message.", will_not_help="A deeper queue.",
            remedies=[remedy("Use 45 QPs.", goodput_bps=37e9, lines=["longhaul bw HOST -q 45"]),
                      remedy("Raise the window.", "documented")])
        lesser = finding(id="stall", severity="info", summary="It stalled once.", detail="Left to the page.",
                         remedies=[remedy("Look at the switch.", "practice"), remedy("Left to the page.")])
        self.assertEqual(self.show(bare(verdict, lesser)), """\
The NIC's window of 512 packets for each QP holds this transfer to 839 Mb/s,
which is 2% of the link.
Evidence  window 512 packets, RTT 5 ms, BDP 23.8 MiB, link 40 Gb/s, waiting 98%
Try       Use 45 QPs. Expect 37 Gb/s (predicted).
            longhaul bw HOST -q 45
Or        Raise the window. (documented, not tried)
No help   A deeper queue.
Why       The sender stops in the middle of a message.

Note      It stalled once.
          Look at the switch.
""")

    def test_doubt_is_shown_and_graver_findings_come_first(self):
        document = bare(finding(), *(finding(severity=severity) for severity in ("info", "error", "warning")))
        for confidence, shown in ("high", False), ("low", True):
            text, page = self.text_and_page({**document, "limit": "nic-window", "confidence": confidence})
            self.assertEqual(("confidence" in text, "confidence" in page.source), (shown, shown))
            self.assertEqual([line.split()[0] for line in text.splitlines()[-3:]], ["Error", "Warning", "Note"])

    def test_a_folded_command_means_the_same_to_a_shell(self):
        lines = ["printf '%s,' " + " ".join(f"--option-{i} 'two  words {i}' a\\ b \"it's\"" for i in range(9)),
                 "printf '%s,' one two three four five six seven eight nine ten # " + "a long remark; " * 9]
        for line in lines:
            shown = self.show(bare(finding(remedies=[remedy(lines=[line])]))).split("\n", 2)[2]
            self.assertLessEqual(max(map(len, shown.splitlines())), 80)
            pasted = subprocess.run(["sh", "-ec", shown], capture_output=True, text=True, check=True).stdout
            self.assertEqual(pasted.split(",")[:-1], shlex.split(line, comments=True)[2:])

    def test_a_line_that_is_not_for_a_shell_is_never_folded(self):
        line = "frame.number >= 1000000 && frame.number <= 2000000 && infiniband.bth.destqp == 0x000012"
        self.assertIn(line, self.show(bare(finding(remedies=[remedy(lines=[line])]))))

    def test_colour_and_unicode_need_a_terminal_that_has_them(self):
        for variables, colour, unicode in [({}, True, True), ({"NO_COLOR": "1"}, False, True),
                                           ({"LC_ALL": "C"}, True, False), ({"TERM": "dumb"}, False, False)]:
            screen = self.on_terminal(saved("sweep"), **variables)
            self.assertEqual(("\x1b[" in screen, not screen.isascii()), (colour, unicode), variables)

    def test_it_fits_the_terminal(self):
        for columns in 60, 110:
            lines = re.sub(r"\x1b\[\d+m", "", self.on_terminal(saved("analyze"), columns)).splitlines()
            self.assertIn(max(map(len, lines)), range(columns - 3, columns + 1))

    def test_a_narrow_terminal_folds_a_table_and_loses_no_column(self):
        def points(columns):
            return self.on_terminal(saved("sweep"), columns, TERM="dumb").split("Points")[1].replace("#", "")
        self.assertEqual(points(40).split(), points(120).split())
        self.assertLessEqual(max(map(len, points(40).splitlines())), 40)


class Data(Case):
    def test_csv_has_keys_for_headings_and_figures_in_full(self):
        document = saved("sweep")
        self.assertEqual([(int(row["qps"]), int(row["goodput_bps"])) for row in self.rows(document)],
                         [(point["qps"], point["goodput_bps"]) for point in document["points"]])

    def test_any_array_can_be_the_table(self):
        document = saved("bw", simulated=False, more={"rows": [{"a": None, "b": {"c": -0.5}}, {"a": "-x, \"y\""}]})
        self.assertEqual(self.show(document, "--table", "more.rows"), 'a,b.c\n,-0.5\n"\'-x, ""y""",\n')
        self.refused("report", "-", "--table", "rows", stdin=json.dumps(document).encode(), status=1,
                     says=r"(?s)no table 'rows'.*more\.rows")

    def test_gauges_are_in_base_units_and_the_unknown_has_none(self):
        document = saved("bw", simulated=False, goodput_bps=8e9, rtt_ns=5e6, limit="loss", host="far",
                         findings=[finding(id="loss")] * 2)
        gauges = self.gauges(document)
        for name, labels, value in [("goodput_bytes_per_second", "", 1e9), ("rtt_seconds", "", 0.005),
                                    ("limit", ',limit="loss"', 1), ("limit", ',limit="link"', 0),
                                    ("finding", ',id="loss",severity="warning"', 1)]:
            self.assertEqual(gauges[f'longhaul_{name}{{command="bw",host="far"{labels}}}'], value)
        self.assertNotIn("longhaul_rtt_seconds", self.show({**document, "rtt_ns": None}, "--prometheus"))

    def test_commands_agree_on_the_help_of_a_gauge_as_the_collector_demands(self):
        helps = {line for command in COMMANDS for line in self.show(saved(command), "--prometheus").splitlines()
                 if line.startswith("# HELP")}
        names = [line.split()[2] for line in helps]
        self.assertEqual([name for name in names if names.count(name) > 1], [])

    def test_a_huge_result_gives_a_small_page_that_keeps_its_extremes(self):
        rates = {12345: 9e9, 23456: 0}
        intervals = [{"end_ns": i * 1000, "goodput_bps": rates.get(i, 4e9 + i % 7 * 1e8)} for i in range(30000)]
        many = [finding(summary="<" * 3000)] * 600
        page = self.text_and_page(saved("bw", intervals=intervals, findings=many))[1]
        self.assertLess(len(page.source.encode()), 2e6)
        top = next(float(attrs["data-high"]) for _, attrs in page.tags if attrs.get("class") == "axis y")
        path = next(attrs["d"] for _, attrs in page.tags if "dense" in attrs.get("class", "") and "d" in attrs)
        drawn = [top * (1 - int(y) / 1e6) for y in re.findall(r"[ML]\d+ (\d+)", path)]
        self.assertLess(len(drawn), 10000)
        self.assertEqual((min(drawn), round(max(drawn), -6)), (0, 9e9))


if __name__ == "__main__":
    unittest.main()

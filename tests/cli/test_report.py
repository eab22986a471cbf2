"""longhaul report and longhaul compare."""
import json
import unittest

import harness

RESULTS = harness.DATA / "results" / "1"
LINK = ["--rate", "40G", "--rtt", "5ms", "--mtu", "1024", "--window", "512"]


class Report(harness.Case):
    def test_a_saved_result_shows_as_the_fresh_one_did(self):
        folder = self.scratch()
        for words in ["bdp", *LINK], ["analyze", harness.DATA / "captures/loss.pcap.gz"]:
            fresh = self.text(*words, "--save", folder / "saved.json", "--html", folder / "fresh.html")
            self.assertEqual(self.text("report", folder / "saved.json", "--html", folder / "again.html"), fresh)
            self.assertEqual((folder / "again.html").read_text(), (folder / "fresh.html").read_text())
            self.assertEqual(self.text("report", folder / "saved.json", "--json"), (folder / "saved.json").read_text())

    def test_a_file_as_windows_saves_it_reads_the_same(self):
        text = (RESULTS / "bdp.json").read_text()
        clean = self.text("report", "-", stdin=text.encode())
        for encoding in "utf-8-sig", "utf-16", "utf-16-be":
            self.assertEqual(self.text("report", "-", stdin=text.replace("\n", "\r\n").encode(encoding)), clean)

    def test_what_is_no_result_is_refused_with_the_cause(self):
        text = (RESULTS / "bdp.json").read_text()
        result = json.loads(text)
        for content, says in [("", "is empty"), ("[1]", "not a longhaul result"), ('{"schema": 1,', "cut short"),
                              ('{"start": {}, "end": {}}', "not a longhaul result"), (text + text, "goes on after"),
                              ('{"schema": 1,\n"command" 2}', "line 2"), ('{"a":' * 9000, "line 1"),
                              (json.dumps({**result, "schema": 2}), r"(?s)schema 2.*upgrade"),
                              (json.dumps({**result, "command": "later"}), r"(?s)'later'.*upgrade")]:
            self.assertEqual(self.refused("report", "-", stdin=content.encode(), status=1, says=says).stdout, "")
        self.refused("report", harness.DATA / "captures/loss.pcap.gz", status=1, says="longhaul analyze")
        self.refused("report", self.scratch() / "none.json", status=1, says="none.json: No such file")

    def test_thresholds_apply_to_the_saved_result(self):
        self.text("report", RESULTS / "bdp.json", "--min-rate", "800M", "--fail-on", "loss")
        self.text("report", RESULTS / "bdp.json", "--min-rate", "900M", status=3)
        self.text("report", RESULTS / "bdp.json", "--fail-on", "nic-window", status=3)


class Compare(harness.Case):
    def save(self, *words):
        path = self.scratch() / "result.json"
        self.text(*words, "--save", path)
        return path

    def changed(self, command, change):
        document = json.loads((RESULTS / f"{command}.json").read_text())
        change(document)
        path = self.scratch() / "result.json"
        path.write_text(json.dumps(document))
        return path

    def test_it_says_what_a_change_of_settings_brought(self):
        one, many = self.save("bdp", *LINK), self.save("bdp", *LINK, "--qps", "64")
        result = self.json("compare", one, many)
        self.assertRegex(result["summary"], r"^Goodput rose from 8\d\d Mb/s to 37 Gb/s, 4\d\S* times as much\. "
                                            r"The limit went from nic-window to link\.$")
        figures = {figure["key"]: figure for figure in result["figures"]}
        self.expect(figures, {"qps.before": 1, "qps.after": 64, "qps.ratio": 64, "rtt_ns.change": None})
        self.expect(result, {"findings_gone.0.id": "nic-window", "simulated": False},
                    has=["link"], lacks=["nic-window"])
        self.assertRegex(self.text("compare", one, many), r"Round trip +5 ms +5 ms")
        self.assertRegex(self.text("compare", many, one), r"^Goodput fell by 97\.\d%")

    def test_thresholds_look_at_what_is_new(self):
        one, many = self.save("bdp", *LINK), self.save("bdp", *LINK, "--qps", "64")
        self.text("compare", one, one, "--fail-on", "nic-window")
        self.text("compare", many, one, "--fail-on", "nic-window", status=3)
        self.text("compare", one, many, "--min-rate", "30G")
        self.text("compare", many, one, "--min-rate", "30G", status=3)

    def test_a_small_difference_is_no_change(self):
        before = self.changed("bw", lambda result: result.update(goodput_bps=100e6))
        for rate, says in (102e6, "about the same"), (110e6, "rose by 10%"), (0, "fell by 100%"):
            after = self.changed("bw", lambda result: result.update(goodput_bps=rate))
            self.assertIn(says, self.json("compare", before, after)["summary"])

    def test_the_points_of_two_sweeps_are_matched_by_their_settings(self):
        def halve_one_and_reverse(result):
            result["points"][1]["goodput_bps"] /= 2
            result["points"].reverse()
        figures = self.json("compare", RESULTS / "sweep.json", self.changed("sweep", halve_one_and_reverse))["figures"]
        [point] = [figure for figure in figures if figure["key"] == "points.goodput_bps"]
        self.assertEqual(point["ratio"], 0.5)
        self.assertRegex(point["name"], r"QPs 2\b")

    def test_each_result_compares_with_itself(self):
        for path in sorted(RESULTS.glob("*.json")):
            result = self.json("compare", path, path)
            self.assertEqual([figure for figure in result["figures"] if figure["before"] != figure["after"]], [])
            self.assertEqual(result["findings"] + result["findings_gone"], [])

    def test_results_of_two_commands_need_a_figure_in_common(self):
        result = self.json("compare", RESULTS / "bdp.json", RESULTS / "tune.json")
        self.assertRegex(result["summary"], r"^Goodput is .* by bdp and .* by tune\.")
        self.assertTrue(result["simulated"])
        self.refused("compare", RESULTS / "bdp.json", RESULTS / "doctor.json", status=1, says="no figure in common")

    def test_no_output_overwrites_either_input(self):
        path = self.save("bdp", *LINK)
        self.refused("compare", RESULTS / "bdp.json", path, "--html", path, status=2, says="overwrite")


if __name__ == "__main__":
    unittest.main()

"""What a nightly check rests on: compare's warnings, its history, and the gauges of a run that fails."""
import datetime
import json
import random
import re
import socket
import time
import unittest

import harness

BW = (harness.DATA / "results" / "1" / "bw.json").read_text()
DECLINES = ["rate-fell", "rtt-rose", "loss-rose"]
PACKETS = 4784 * 64  # in that run


def day(number):
    return str(datetime.date(2026, 3, 1) + datetime.timedelta(days=number))


class Saved(harness.Case):
    def setUp(self):
        self.folder, self.count = self.scratch(), 0

    def night(self, goodput_bps=1e9, losses=0, **keys):
        """The next night's result."""
        result = {**json.loads(BW), "time": day(self.count) + "T02:00:00Z", "goodput_bps": goodput_bps, **keys}
        result["directions"][0]["loss_fraction"] = losses / PACKETS
        path = self.folder / f"{self.count}.json"
        path.write_text(json.dumps(result))
        self.count += 1
        return path

    def nights(self, rates_gbps):
        return [self.night(rate * 1e9) for rate in rates_gbps]

    def declines(self, *words):
        return [f["id"] for f in self.json("compare", *words)["findings"] if f["id"] in DECLINES]


class Two(Saved):
    def test_a_link_that_has_halved_fails_the_check(self):
        paths = [self.folder / "full.json", self.folder / "half.json"]
        for path, rate in zip(paths, ["200M", "100M"]):
            self.text("bw", f"sim:rate={rate},rtt=2ms", "-D", 1, "--save", path)
        self.refused("compare", *paths, "--fail-on", "warning", status=3, says="rate-fell")
        self.text("compare", *reversed(paths), "--fail-on", "warning")
        self.text("compare", *paths, "--fail-on", "warning", "--tolerance", "60%")

    def test_a_fall_counts_beyond_the_margins_of_both_runs_or_the_users_share(self):
        for fall, margin, options, flagged in [
                (0.02, 0, [], False), (0.04, 0, [], True), (0.13, 0.1, [], False), (0.15, 0.1, [], True),
                (0.02, 0, ["--tolerance", "1%"], True), (0.09, 0, ["--tolerance", "10%"], False),
                (0.13, 0.1, ["--tolerance", "10%"], True), (0, 0, ["--tolerance", "0"], False)]:
            with self.subTest(fall=fall, margin=margin, options=options):
                pair = [self.night(rate * 1e9, goodput_margin_bps=margin * 1e9) for rate in (1, 1 - fall)]
                self.assertEqual(self.declines(*pair, *options), ["rate-fell"] * flagged)
                self.assertEqual("about the same" in self.json("compare", *pair, *options)["summary"], not flagged)

    def test_a_longer_round_trip_is_flagged_and_a_shorter_is_not(self):
        short, long = self.night(rtt_ns=5e6), self.night(rtt_ns=7e6)
        self.assertEqual(self.declines(short, long), ["rtt-rose"])
        self.assertIn("The round trip rose by 40%", self.json("compare", short, long)["summary"])
        self.assertEqual(self.declines(long, short), [])

    def test_loss_must_rise_by_more_than_chance_whatever_the_share(self):
        for before, after, flagged in [(0, 2, False), (0, 12, True), (100, 120, False), (100, 150, True),
                                       (50, 0, False)]:
            for options in [], ["--tolerance", "10%"]:
                with self.subTest(before=before, after=after, options=options):
                    self.assertEqual(self.declines(self.night(losses=before), self.night(losses=after), *options),
                                     ["loss-rose"] * flagged)

    def test_other_settings_are_named_before_the_link_is_blamed(self):
        settings = {**json.loads(BW)["settings"], "qps": 2}
        result = self.json("compare", self.night(2e9, settings=settings), self.night())
        self.assertIn("differ in QPs.", harness.finding(result, "rate-fell")["remedies"][0]["summary"])

    def test_a_prediction_is_not_held_against_a_measurement(self):
        self.assertEqual(self.declines(harness.DATA / "results/1/tune.json", self.night(1e6)), [])


class History(Saved):
    def test_the_date_of_a_fall_is_found_in_any_order_of_files(self):
        noise = random.Random(1)
        paths = self.nights(noise.gauss(10 if night < 20 else 7, 0.3) for night in range(30))
        result = self.json("compare", *sorted(paths, key=str))
        self.expect(harness.finding(result, "rate-fell")["evidence"], {
            "since": "2026-03-21T02:00:00Z", "goodput_bps": (6.7e9, 7.3e9), "earlier_goodput_bps": (9.7e9, 10.3e9)})
        self.assertEqual([row["file"] for row in result["history"]], list(map(str, paths)))
        self.assertEqual([row["file"] for row in result["results"]], [str(paths[19]), str(paths[29])])
        self.assertEqual([(row["time"][:10], row["worse"]) for row in result["changes"]], [("2026-03-21", True)])
        text = self.text("compare", *paths, "--fail-on", "warning", "--save", self.folder / "saved", status=3)
        self.assertIn("Goodput has been lower since 2026-03-21.", text)
        self.assertRegex(text, r"(?s)Goodput by date.*\+--.*2026-03-\d\d +2026-03-\d\d")
        self.assertEqual(self.text("report", self.folder / "saved"), text)
        self.assertEqual(len(self.text("compare", *paths, "--csv").splitlines()), 31)

    def test_which_histories_are_a_decline(self):
        for name, rates, since in [("steady", [10] * 5, None), ("last night", [10, 10, 10, 5], 3),
                                   ("after the first night", [10, 5, 5], 1), ("a bad night", [10, 10, 5, 10, 10], None),
                                   ("a good night", [10, 10, 12, 10, 10], None), ("an upgrade", [5, 5, 10, 10], None),
                                   ("mended", [10] * 4 + [5] * 4 + [10], None),
                                   ("half mended", [10] * 4 + [5] * 4 + [7] * 4, 4),
                                   ("in two steps", [10] * 4 + [7] * 4 + [5] * 4, 4),
                                   ("always this noisy", [10, 9, 10.5, 9.2, 10.2, 9.5, 10.4, 8.8], None)]:
            with self.subTest(name):
                self.count = 0
                found = [f["evidence"]["since"][:10] for f in self.json("compare", *self.nights(rates))["findings"]]
                self.assertEqual(found, [] if since is None else [day(since)])

    def test_a_slow_drift_is_a_decline(self):
        self.assertEqual(self.declines(*self.nights(10 - night / 100 for night in range(100))), ["rate-fell"])

    def test_a_failed_run_is_no_rate_and_is_an_error_while_it_is_the_latest(self):
        paths = self.nights([10, 10]) + [self.night(1e9, failure="the peer is gone") for _ in range(3)]
        self.expect(self.json("compare", *paths), {"history.4.failed": True, "history.4.goodput_bps": None},
                    has=["run-failed"], lacks=DECLINES)
        self.expect(self.json("compare", *paths, *self.nights([10])), {"findings": [], "changes": []})

    def test_the_gauges_name_the_link(self):
        gauges = self.text("compare", *[self.night(rate, host="far") for rate in (2e9, 2e9, 1e9)], "--prometheus")
        self.assertRegex(gauges, r'longhaul_finding\{.*host="far",id="rate-fell".*\} 1')

    def test_what_makes_no_history_is_refused(self):
        paths = self.nights([1, 1])
        self.refused("compare", *paths, harness.DATA / "results/1/lat.json", status=1,
                     says=r"both .*\(bw\) and .*\(lat\)")
        self.refused("compare", *paths, self.night(time="Monday"), status=1, says="2.json does not say when")
        self.refused("compare", *paths, "--tolerance", "10", status=2, says="--tolerance")


class FailedRun(Saved):
    def gauge(self, text, name):
        return float(re.search(rf"^longhaul_{name}\{{.*\}} (\S+)$", text, re.M)[1])

    def test_a_run_that_cannot_start_replaces_the_gauges_and_keeps_the_saved_result(self):
        gauges, saved = self.folder / "link.prom", self.folder / "link.json"
        outputs = ["--prometheus", "--output", gauges, "--save", saved]
        self.text("bw", "sim:rate=100M,rtt=2ms", "-D", 1, *outputs)
        self.assertEqual(self.gauge(gauges.read_text(), "run_failed"), 0)
        kept, started = saved.read_text(), int(time.time())
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            self.refused("bw", "127.0.0.1", "-p", closed.getsockname()[1], *outputs, status=1, says="127.0.0.1")
        text = gauges.read_text()
        self.assertIn('longhaul_run_failed{command="bw",host="127.0.0.1"} 1', text)
        self.assertGreaterEqual(self.gauge(text, "result_timestamp_seconds"), started)
        self.assertNotIn("goodput", text)
        self.assertEqual(saved.read_text(), kept)

    def test_every_measuring_command_says_that_a_dead_path_failed(self):
        for command in "bw", "lat", "tune", "sweep":
            with self.subTest(command):
                text = self.text(command, "sim:rate=100M,rtt=2ms,loss=100%", "--prometheus", status=1)
                self.assertIn(f'longhaul_run_failed{{command="{command}",simulated="true",host="sim:', text)
                self.assertEqual(self.gauge(text, "run_failed"), 1)

    def test_a_run_that_fails_part_way_says_so_again_when_it_is_reported(self):
        saved = self.folder / "link.json"
        text = self.text("bw", "sim:rate=100M,rtt=2ms,outage=100s,outage-at=1s", "-D", 200, "--prometheus",
                         "--save", saved, status=1)
        self.assertEqual(self.gauge(text, "run_failed"), 1)
        self.assertEqual(self.text("report", saved, "--prometheus"), text)

    def test_the_cause_stays_in_its_comment(self):
        text = self.text("analyze", self.folder / "no\nlonghaul_run_failed 0", "--prometheus", status=1)
        self.assertEqual(re.findall(r"^longhaul_run_failed.*", text, re.M),
                         ['longhaul_run_failed{command="analyze"} 1'])


if __name__ == "__main__":
    unittest.main()

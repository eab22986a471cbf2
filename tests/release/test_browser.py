"""Opens pages from files in headless Chromium, and uses them."""
import base64
import json
import os
import pathlib
import re
import shutil
import tempfile
import unittest

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

import harness

RESULTS = harness.DATA / "results" / "1"
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1100,900",
         "--host-resolver-rules=MAP * ~NOTFOUND"]


def installed(program):
    path = shutil.which(program)
    if not path:
        raise AssertionError(f"{program} is not on the PATH; install chromium and chromium-driver")
    return path


def start_browser(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium")
    for flag in [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(installed("chromedriver")), options=options)


class Browser(harness.Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser(pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory())))
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])

    def open(self, *words, **options):
        page = self.scratch() / "page.html"
        self.text(*words, "--html", page, **options)
        self.browser.get(page.as_uri())

    def all(self, selector, within=None):
        return (within or self.browser).find_elements(By.CSS_SELECTOR, selector)

    def mouse_on(self, plot):
        [svg] = self.all("svg", plot)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", svg)
        return webdriver.ActionChains(self.browser, duration=0).move_to_element(svg)

    def shown(self, plot):
        """The share of the x axis that is in view, and its labels."""
        width = float(self.all("svg", plot)[0].get_dom_attribute("viewBox").split()[2])
        return width / 1e6, [label.text for label in self.all(".axis.x span", plot)]

    def test_dragging_zooms_every_plot_of_a_capture_and_a_double_click_resets(self):
        self.open("analyze", harness.DATA / "captures/loss.pcap.gz")
        first, second = self.all(".plot")[:2]
        whole = self.shown(first)
        self.mouse_on(first).click_and_hold().move_by_offset(first.size["width"] // 10, 0).release().perform()
        share, labels = self.shown(first)
        self.assertAlmostEqual(share, 0.11, delta=0.02)
        self.assertNotEqual(labels, whole[1])
        self.assertGreaterEqual(len(set(labels)), max(len(labels), 3))
        self.assertLess(self.shown(second)[0], 0.2)
        self.mouse_on(first).double_click().perform()
        self.assertEqual(self.shown(first), whole)

    def test_hovering_gives_the_figures_of_the_nearest_point(self):
        result = json.loads((RESULTS / "bw.json").read_text())
        result["intervals"] = [{"end_ns": end, "goodput_bps": rate}
                               for end, rate in [(1e9, 1e9), (2e9, 12.3e9), (3e9, 25e9)]]
        self.open("report", "-", stdin=json.dumps(result).encode())
        plot = self.all(".plot")[0]
        self.mouse_on(plot).perform()
        self.assertRegex(self.all(".tip", plot)[0].text, r": 12\.3 Gb/s\n[Tt]ime: 2 s$")

    def test_a_history_has_dates_on_its_axis_and_in_its_tip_at_any_zoom(self):
        result, paths = json.loads((RESULTS / "bw.json").read_text()), []
        for day in range(1, 30):
            paths.append(self.scratch() / "night.json")
            paths[-1].write_text(json.dumps({**result, "time": f"2026-03-{day:02}T02:00:00Z"}))
        self.open("compare", *paths)
        plot = self.all(".plot")[0]
        self.mouse_on(plot).perform()
        self.assertIn("2026-03-15 02:00", self.all(".tip", plot)[0].text)
        for _ in range(7):
            self.assertRegex(",".join(self.shown(plot)[1]), r"^(2026-03-\d\d( \d\d:\d\d)?(,|$)){2,}$")
            self.all(".zoom-in", plot)[0].click()

    def test_every_kind_of_page_leads_with_its_verdict_and_zooms(self):
        for path in sorted(RESULTS.glob("*.json")):
            with self.subTest(path.name):
                self.open("report", path)
                self.assertEqual(self.all("h1")[0].text, json.loads(path.read_text())["summary"])
                self.assertTrue(self.browser.execute_script("return document.body.scrollWidth <= innerWidth"))
                for plot in self.all(".plot"):
                    self.mouse_on(plot).perform()
                    self.assertRegex(self.all(".tip", plot)[0].text, r"\d")
                    before = self.shown(plot)[0]
                    self.all(".zoom-in", plot)[0].click()
                    self.assertAlmostEqual(self.shown(plot)[0], before / 2)
                    self.assertNotIn("NaN", plot.text)

    def test_the_colours_follow_the_reader_but_paper_is_white(self):
        self.open("report", RESULTS / "bdp.json")
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.setEmulatedMedia", {})
        for media, scheme, white in [("screen", "light", True), ("screen", "dark", False), ("print", "dark", True)]:
            self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
                "media": media, "features": [{"name": "prefers-color-scheme", "value": scheme}]})
            paper = self.all("body")[0].value_of_css_property("background-color")
            self.assertEqual("255, 255, 255" in paper, white, (media, scheme, paper))

    def printed_pages(self, width_in, height_in):
        pdf = self.browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": width_in, "paperHeight": height_in})
        return len(re.findall(rb"/Type /Page\b", base64.b64decode(pdf["data"])))

    def test_an_acceptance_report_has_all_that_a_manager_needs_on_its_first_sheet(self):
        for path, words, status, outcome, failed in [
                ("sim:rate=10G,rtt=5ms,window=512", ["--max-rtt", "6ms"], 0, "PASS", []),
                ("sim:rate=10G,port=5G,rtt=2ms,hosts=4", ["--max-rtt", "1ms"], 3, "FAIL", ["Round trip"])]:
            self.open("accept", path, "--soak", "300ms", *words, status=status)
            [stamp] = self.all(".outcome")
            self.assertEqual(stamp.text, outcome)
            red, green = map(int, re.findall(r"\d+", stamp.value_of_css_property("color"))[:2])
            self.assertEqual(green > red, outcome == "PASS")
            self.assertEqual([cell.text for cell in self.all("tr.fail td:nth-child(2)")], failed)
            self.assertEqual([title.text.split()[0] for title in self.all("h2")[:4]],
                             ["Checks", "Settings", "For", "Findings"])
            self.assertTrue(self.browser.execute_script("return document.body.scrollWidth <= innerWidth"))
            papers = (8.27, 11.69), (8.5, 11)
            self.assertGreater(min(self.printed_pages(*paper) for paper in papers), 1)
            for detail in self.all(".detail-follows ~ *"):
                self.browser.execute_script("arguments[0].remove()", detail)
            self.assertEqual([self.printed_pages(*paper) for paper in papers], [1, 1])

    def test_markup_in_a_result_shows_as_text(self):
        markup = "\"'><img src=x onerror=console.error(1)></title></script>"
        result = {**json.loads((RESULTS / "bdp.json").read_text()), "summary": markup}
        self.open("report", "-", stdin=json.dumps(result).encode())
        self.assertEqual(self.all("h1")[0].text, markup)
        self.assertEqual(self.all("img"), [])


if __name__ == "__main__":
    unittest.main()

"""The manual against the program: findings, options and links."""
import re
import unittest

import harness

PAGES = [harness.ROOT / "README.md", *sorted((harness.ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Docs(harness.Case):
    def test_every_finding_is_in_a_table(self):
        pages = "".join(page.read_text() for page in PAGES if page.stem in ("findings", "doctor", "explain"))
        described = set(re.findall(r"`([a-z-]+)`", " ".join(re.findall(r"^\|[^|]*", pages, re.M))))
        self.assertEqual(harness.finding_ids() - described, set())

    def test_every_option_on_a_command_line_exists(self):
        helps = {}
        for page in PAGES:
            for command, rest in re.findall(r"^(?:    |\$ )longhaul ([a-z]+) ([^#|\n]*)", page.read_text(), re.M):
                text = helps.get(command) or helps.setdefault(command, self.text(command, "--help"))
                for option in re.findall(r"(?<= )--[a-z_-]+", f" {rest}".split(" -- ")[0]):
                    self.assertRegex(text, option + r"\b", f"{page.name}: longhaul {command} {option}")
        self.assertGreater(len(helps), 8)

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name} links to {name}")
                if anchor:
                    self.assertIn(anchor, anchors(target), page.name)

    def test_every_test_that_a_page_names_exists(self):
        paths = re.findall(r"`(tests/[\w/.]+)`", "".join(page.read_text() for page in PAGES))
        self.assertIn("tests/lab/test_faults.py", paths)
        for path in paths:
            self.assertTrue((harness.ROOT / path).exists(), path)

    def test_the_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(docs/{page.name})", PAGES[0].read_text())


if __name__ == "__main__":
    unittest.main()

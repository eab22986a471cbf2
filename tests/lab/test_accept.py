"""accept on real verbs."""
import unittest

import guest
from guest import harness

ACCEPT = "longhaul accept far --soak 2 --json"


class Accept(guest.Case):
    options = ["--rtt", "50ms", "--rate", "20M"]
    steps = {
        "healthy": f"{ACCEPT} --rate 20M --max-rtt 55ms",
        "lost": """longhaul serve --port 18600 &>/dev/null & server=$!
                   listening 18600
                   mkfifo /run/progress
                   (grep -q -m 1 Reverse: && kill -KILL $server; cat >/dev/null) </run/progress &
                   longhaul accept far --port 18600 --rate-limit 2M --json 2>/run/progress""",
    }

    def checks(self, name, status=0):
        return {check["id"]: check for check in self.result(name, status)["checks"]}

    def test_a_healthy_link_passes_every_check(self):
        checks = self.checks("healthy")
        self.assertEqual({check["passed"] for check in checks.values()}, {True})
        self.expect(checks, {"rtt.measured_ns": harness.near(50e6, 0.02),
                             **{f"rate-{way}.measured_bps": (17e6, 20e6) for way in ("forward", "reverse", "both")}})

    def test_a_server_that_is_lost_fails_the_link_and_keeps_what_was_measured(self):
        self.expect(self.checks("lost", status=3), {"rate-forward.passed": True, "rate-reverse.passed": False,
                                                    "soak.passed": False, "soak.measured_bps": None})


if __name__ == "__main__":
    unittest.main()

"""The limit on flows, and the memory that many take. These need the optimised build: a sanitizer would triple both."""
import unittest

import harness
import packets

FLOWS_MAX = 1_000_000


class ManyFlows(harness.Case):
    def capture(self, shape, count):
        return packets.odd_capture(shape, count, self.scratch())

    def test_the_most_flows_are_read_and_one_more_is_refused(self):
        caps = harness.capped(mib=700, cpu_s=20)
        self.expect(self.json("analyze", self.capture("flows", FLOWS_MAX), **caps), {"capture.flows": FLOWS_MAX})
        self.refused("analyze", self.capture("flows", FLOWS_MAX + 1), status=1,
                     says="(?s)limit of 1,000,000 flows.*tcpdump -r", **caps)

    def test_keys_that_were_chosen_to_collide_do_not(self):
        result = self.json("analyze", self.capture("colliding-keys", 250_000), **harness.CAPPED)
        self.expect(result, {"capture.flows": 250_000})

    def test_busy_flows_do_not_each_keep_a_timeline(self):
        result = self.json("analyze", self.capture("busy-flows", 2_000_000), **harness.capped(mib=128, cpu_s=20))
        self.expect(result, {"capture.flows": 2001})
        self.assertGreater(len(result["timeline"]), 100)


if __name__ == "__main__":
    unittest.main()

"""Predictions from one capture over real verbs, each confirmed by a real run with that change."""
import unittest

import guest
from guest import harness

RUN = "longhaul bw far -m 1024 -s 256K -t 8 -D 2s --json"
CHANGES = {  # replay's options: the real run's
    "qps": ("--qps 4", f"{RUN} -q 4"),
    "size": ("--size 64K", f"{RUN} -s 64K"),
    "rtt": ("--rtt 100ms", f"wan --rtt 100ms; {RUN}"),
    "rate": ("--qps 4 --rate 30M", f"wan --rate 30M; {RUN} -q 4"),
}


class Replay(guest.Case):
    options = ["--rtt", "50ms"]
    steps = {"captured": f"{RUN} --capture one.pcap", **{name: real for name, (_, real) in CHANGES.items()}}

    def test_each_prediction_comes_true(self):
        self.result("captured")
        for name, (change, _) in CHANGES.items():
            with self.subTest(change):
                real = self.result(name)
                replay = self.json("replay", self.folder / "one.pcap", *change.split())
                print(f"{change}: observed {replay['observed']['goodput_bps']}, "
                      f"predicted {replay['predicted']['goodput_bps']}, real {real['goodput_bps']} b/s")
                self.expect(replay, {"fit.error_fraction": (-0.08, 0.08), "predicted.limit": real["limit"],
                                     "predicted.goodput_bps": harness.near(real["goodput_bps"], 0.08)})


if __name__ == "__main__":
    unittest.main()

"""analyze on perftest's own traffic, at both ends: behind a slower link, in batches, paced, and started late."""
import unittest

import guest
from guest import harness

# Name: the round trip in ms, the link's rate, perftest's options, and the true limit.
RUNS = {
    "queue": (15, "30M", "-q 3 -s 32K -n 12 -Q 1", "link"),
    "long": (8, "25M", "-s 150000 -t 1 -n 5", "send-queue"),  # the link is busy for 86% of the time
    "batches": (25, "80M", "-s 2048 -t 60 -Q 60 -n 360", "send-queue"),
    "lists": (30, "40M", "-s 4096 -t 16 -l 4 -Q 4 -n 128", "send-queue"),
    "paced": (30, "60M", "-s 8192 -n 60 --rate_limit_type=SW --rate_units=p --rate_limit=200 --burst_size=1", "sender"),
    "bursts": (35, "60M", "-s 2048 -n 120 --rate_limit_type=SW --rate_units=p --rate_limit=500 --burst_size=6",
               "sender"),
    "window": (40, "70M", "-s 100000 -n 10 -Q 1", "nic-window"),
}

# Only RoCE is kept, since perftest's TCP handshake would give the round trip away.
STEP = """
wan --rtt {rtt}ms --rate {rate}
for link in ea eb; do
    mkfifo ready
    tcpdump -Z root -i $link -s 96 -B 16384 --immediate-mode -U -w {name}-$link.pcap udp port 4791 2>ready &
    taps+=($!)
    exec {{from}}<ready; read -r _ <&$from; rm ready
done
ib_write_bw -d rxb -F -m 1024 -u 19 {options} >/dev/null & listening 18515 $!
ib_write_bw -d rxa -F -m 1024 -u 19 {options} far >/dev/null || exit
kill -INT "${{taps[@]}}"; wait
"""


def second_half(capture):
    """The same little-endian pcap file, without the first half of its packets."""
    raw, starts = capture.read_bytes(), [24]
    while starts[-1] < len(raw):
        starts.append(starts[-1] + 16 + int.from_bytes(raw[starts[-1] + 8:starts[-1] + 12], "little"))
    return raw[:24] + raw[starts[len(starts) // 2]:]


class Perftest(guest.Case):
    options = ["--no-server"]
    steps = {name: STEP.format(name=name, rtt=rtt, rate=rate, options=options)
             for name, (rtt, rate, options, _) in RUNS.items()}

    def check(self, result, rtt_ms, limit):
        group, rtt_ns = result["groups"][0], rtt_ms * 1e6
        self.assertLessEqual(group["rtt_range_ns"]["low"], rtt_ns)
        self.assertGreaterEqual(group["rtt_range_ns"]["high"] or rtt_ns, rtt_ns)
        if group["rtt_ns"]:
            self.expect(group, {"rtt_ns": harness.near(rtt_ns, 0.15)})
        if limit and result["limit"] != limit:
            self.assertIn(limit, result["candidates"])
            self.assertNotEqual(result["confidence"], "high")

    def test_no_capture_contradicts_the_truth(self):
        for name, (rtt_ms, _, _, limit) in RUNS.items():
            self.step(name)
            for link in ("ea", "eb"):
                capture = self.folder / f"{name}-{link}.pcap"
                with self.subTest(capture.stem):
                    self.check(self.json("analyze", capture), rtt_ms, limit)
                with self.subTest(f"{capture.stem}, late"):
                    self.check(self.json("analyze", "-", stdin=second_half(capture)), rtt_ms, limit)


if __name__ == "__main__":
    unittest.main()

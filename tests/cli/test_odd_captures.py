"""Captures that are as awkward as they can be, under a cap on memory and time. make-odd-capture.c says how each is."""
import unittest

import harness
import packets

# These fill a flow's log, so that its older part is settled more than once.
LONG = {"psn-holes", "huge-reads", "resend-storm", "centuries", "random-times", "noise"}

# No link could have carried these as they stand.
SENSELESS = {"huge-reads", "one-instant", "centuries", "random-times"}


class OddCaptures(harness.Case):
    def analyze(self, shape, count):
        return self.json("analyze", packets.odd_capture(shape, count, self.scratch()), **harness.CAPPED)

    def test_every_shape_is_read_whole_and_nonsense_gets_no_verdict(self):
        for shape in packets.odd_shapes():
            with self.subTest(shape):
                count = 140_000 if shape in LONG else 2000
                verdict = {"limit": "unknown"} if shape in SENSELESS else {}
                self.expect(self.analyze(shape, count), {"capture.rdma_packets": count} | verdict)

    def test_a_record_one_byte_past_the_limit_is_refused(self):
        frame = packets.roce(0, packets.WRITE_ONLY, 0, extension=bytes(16))[2]
        largest, larger = (packets.pcap([(0, size, frame.ljust(size, b"\0"))]) for size in (1 << 20, (1 << 20) + 1))
        self.expect(self.json("analyze", "-", stdin=largest, **harness.CAPPED), {"capture.rdma_packets": 1})
        self.refused("analyze", "-", stdin=larger, status=1, says="(?s)limit for one record is 1 MiB.*snap length",
                     **harness.CAPPED)

    def test_one_tag_past_the_limit_is_refused(self):
        _, length, frame = packets.roce(0, packets.WRITE_ONLY, 0, extension=bytes(16))
        deepest, deeper = (packets.pcap([(0, length + 4 * tags, frame[:12] + b"\x81\0\0\1" * tags + frame[12:])])
                           for tags in (8, 9))
        self.expect(self.json("analyze", "-", stdin=deepest, **harness.CAPPED), {"capture.rdma_packets": 1})
        self.refused("analyze", "-", stdin=deeper, status=1, says="(?s)deeper than the limit of 8.*editcap",
                     **harness.CAPPED)


if __name__ == "__main__":
    unittest.main()

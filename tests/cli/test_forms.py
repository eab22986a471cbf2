"""One lab capture, in every form that people bring, gives one verdict: a window of 512 packets over 100 ms."""
import unittest

import harness
import reshape

CAPTURE = harness.DATA / "captures" / "window-512.pcap.gz"
RDMA_PACKETS = 5040  # as tshark counts them
VERDICT = {"limit": "nic-window", "flows.0.rtt_ns": harness.near(100e6, 0.05), "flows.0.window_packets": 512}
NETWORK_FAULTS = {"loss", "reordering", "early-resend", "unreachable", "stall"}
CAPTURE_FAULTS = {"capture-loss", "capture-duplicates", "capture-truncated", "one-direction"}

# The forms that take packets away or add some: what must still hold, and the finding that names the flaw.
FLAWED = {
    "late-start": (VERDICT, set()),
    "cut-short": (VERDICT, {"capture-truncated"}),
    "gzip-cut-short": (VERDICT, {"capture-truncated"}),
    "mirrored-twice": (VERDICT, {"capture-duplicates"}),
    "two-interfaces": (VERDICT, {"capture-duplicates"}),
    "capture-drops": (VERDICT | {"flows.0.window_packets": (497, 527)}, {"capture-loss"}),
    "data-only": ({"limit": {"nic-window", "unknown"}}, {"one-direction"}),
}
STACKED = ["ipv6,vlan,erspan2,zstd", "psn-wrap,vxlan,qinq,rotated"]


class Forms(harness.Case):
    @classmethod
    def setUpClass(cls):
        cls.packets = reshape.load(CAPTURE)

    def analyze(self, forms):
        return self.json("analyze", *reshape.reshape(forms.split(","), self.packets, self.scratch() / "capture"))

    def test_every_whole_form_gives_the_same_figures(self):
        original = self.json("analyze", CAPTURE)["flows"][0]
        same = {"capture.rdma_packets": RDMA_PACKETS, "flows.0.payload_bytes": original["payload_bytes"],
                "flows.0.goodput_bps": harness.near(original["goodput_bps"], 0.01), "flows.0.resent_packets": 0}
        for form in [*reshape.PACKET_FORMS, *reshape.FILE_FORMS, *STACKED]:
            if form not in FLAWED:
                with self.subTest(form):
                    self.expect(self.analyze(form), VERDICT | same, lacks=NETWORK_FAULTS | CAPTURE_FAULTS)

    def test_a_flaw_of_the_capture_is_not_blamed_on_the_network(self):
        for form, (values, found) in FLAWED.items():
            with self.subTest(form):
                self.expect(self.analyze(form), values, has=found, lacks=NETWORK_FAULTS | (CAPTURE_FAULTS - found))

    def test_standard_input_and_any_thread_count_give_the_same_result(self):
        def verdict(*words, **options):
            result = self.json("analyze", *words, **options)
            return result["limit"], result["flows"]

        expected = verdict(CAPTURE, "--threads", 1)
        self.assertEqual(verdict(CAPTURE, "--threads", 2), expected)
        self.assertEqual(verdict("-", stdin=CAPTURE.read_bytes()), expected)
        self.assertEqual(verdict("-", stdin=reshape.pcap(self.packets)), expected)

    def test_what_is_no_capture_is_refused_by_name(self):
        self.refused("analyze", "-", status=1, says="standard input is empty")
        self.refused("analyze", "-", stdin=b"\xfd7zXZ\x00", status=1, says="(?s)compressed with xz.*xz -dc")
        self.refused("analyze", CAPTURE, __file__, status=1, says="test_forms.py is not a pcap or pcapng capture")


if __name__ == "__main__":
    unittest.main()

"""The limit that bw names on real verbs, behind a link that is slower than the port."""
import unittest

import guest

BW = "longhaul bw far -m 1024 --json"


class Limits(guest.Case):
    options = ["--rtt", "50ms", "--rate", "100M", "--window", "512"]
    steps = {
        "window": f"{BW} -s 1M",
        "many": f"{BW} -q 16",
        "queue": f"{BW} -s 16K -t 8",
        "reads": f"{BW} --op read -s 16K -o 2",
        "loss": f"wan --loss 1%; {BW} -s 256K -D 3",
    }

    def test_a_window_just_below_the_link_is_the_limit(self):
        self.expect(self.result("window"), {"limit": "nic-window", "window_packets": 512})

    def test_many_qps_fill_the_link_and_outwait_the_queue_that_they_build(self):
        self.expect(self.result("many"), {"limit": "link", "goodput_bps": (88e6, 95e6)}, lacks=["early-resend"])

    def test_a_short_send_queue_is_the_limit(self):
        self.expect(self.result("queue"), {"limit": "send-queue", "confidence": "high"})

    def test_a_low_read_depth_is_the_limit(self):
        self.expect(self.result("reads"), {"limit": "read-depth", "confidence": "high"})

    def test_loss_is_the_limit(self):
        self.expect(self.result("loss"), {"limit": "loss"})


if __name__ == "__main__":
    unittest.main()

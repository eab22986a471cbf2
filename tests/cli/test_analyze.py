"""analyze on captures whose cause is known: from the lab's settings, or from how the packets were built."""
import random
import unittest

import harness
import packets as p
from packets import MS, US

CAPTURES = harness.DATA / "captures"
FAULTS = {"loss", "reordering", "early-resend", "receiver-not-ready", "stall", "regime-change", "one-direction",
          "capture-loss", "capture-duplicates", "capture-truncated", "capture-damaged"}

# File: limit, the link's round trip in ms, packets in flight, tap, and the only faults that it may show.
LAB = {
    "window-512": ("nic-window", 100, 512, "sender", []),
    "window-129": ("nic-window", 50, 129, "sender", []),
    "window-129-mid-path": ("nic-window", 40, 129, "path", []),
    "window-129-three-qps-mid-path": ("nic-window", 90, 129, "path", []),
    "window-129-at-receiver": ("nic-window", 50, 129, "receiver", []),
    "window-256-at-receiver": ("nic-window", 30, 256, "receiver", []),
    "window-129-any": ("nic-window", 50, 129, "path", ["capture-duplicates"]),
    "window-512-short-timeout": ("nic-window", 100, 512, "sender", ["early-resend"]),
    "window-512-aligned": ("unknown", 60, 512, "sender", []),
    "four-qps": ("nic-window", 50, 129, "sender", []),
    "both-ways": ("nic-window", 50, 129, "sender", []),
    "cm-handshake": ("nic-window", 50, 129, "sender", []),
    "ipv6": ("nic-window", 50, 129, "sender", []),
    "ecn-at-receiver": ("nic-window", 50, 129, "receiver", ["ecn"]),
    "send-queue": ("send-queue", 50, 32, "sender", []),
    "send-queue-cq-mod": ("send-queue", 20, 136, "sender", []),  # ib_write_bw -s 4096 -t 34 -Q 17
    "one-at-a-time": ("send-queue", 50, 8, "sender", []),
    "timeout-short": ("send-queue", 50, 64, "sender", ["early-resend"]),
    "read-depth": ("read-depth", 50, 32, "receiver", []),
    "read-depth-at-responder": ("read-depth", 36, 32, "sender", []),
    "sender-idle": ("sender", 46, None, "sender", []),
    "bottleneck": ("link", 10, 129, "sender", []),
    "bottleneck-at-receiver": ("link", None, None, "receiver", []),
    "bottleneck-mid-path": ("link", 23, 129, "path", []),
    "bottleneck-four-qps": ("link", 16, 129, "sender", []),
    "bottleneck-batches": ("link", 30, (368, 400), "sender", []),  # ib_write_bw -s 2048 -t 200 -l 16 -Q 16
    "bottleneck-just-full": ("link", 35, (448, 480), "sender", []),  # ib_write_bw -s 16384 -t 30 -l 3 -Q 3
    "loss": ("loss", 20, 129, "sender", ["loss", "stall"]),
    "loss-at-receiver": ("loss", 20, 129, "receiver", ["loss", "stall"]),
    "rnr": ("receiver-not-ready", 10, None, "sender", ["receiver-not-ready", "stall"]),
    "iwarp": ("tcp-window", 50, 7, "sender", []),
}


class Lab(harness.Case):
    def analyze(self, name):
        return self.json("analyze", CAPTURES / f"{name}.pcap.gz")

    def test_each_capture_gives_its_cause(self):
        for name, (limit, rtt_ms, window, tap, faults) in LAB.items():
            with self.subTest(name):
                self.expect(self.analyze(name), {
                    "limit": limit, "flows.0.rtt_ns": rtt_ms and harness.near(rtt_ms * MS, 0.05),
                    "flows.0.window_packets": window, "flows.0.tap": tap}, has=faults, lacks=FAULTS - set(faults))

    def test_what_a_tap_cannot_settle_is_left_open(self):
        for name, limit, rtt_ms in [("batches-at-receiver", "send-queue", 20), ("late-at-receiver", "link", 20),
                                    ("long-at-sender", "link", 10), ("long-at-receiver", "link", 10),
                                    ("paced-at-sender", "sender", 40), ("paced-at-receiver", "sender", 40),
                                    ("slow-link-one-message", "send-queue", 8), ("paced-bursts-late", "sender", 35),
                                    ("window-behind-slower-link", "nic-window", 50),
                                    ("reads-at-sender", "link", 20), ("reads-at-receiver", "link", 20)]:
            with self.subTest(name):
                result = self.analyze(name)
                flow = result["flows"][0]
                self.assertIn(limit, [result["limit"], *result["candidates"]])
                self.assertTrue(flow["rtt_range_ns"]["low"] <= rtt_ms * MS <= (flow["rtt_range_ns"]["high"] or 1e12))
                self.assertAlmostEqual((flow["rtt_ns"] or rtt_ms * MS) / MS, rtt_ms, delta=0.15 * rtt_ms)

    def test_made_up_captures_of_known_faults(self):
        self.expect(self.analyze("incast-false-timer"), {"limit": "loss"}, lacks=["early-resend"])
        self.expect(self.analyze("read-resend-count"), {"flows.0.resent_packets": 3 * 2048})
        self.expect(self.analyze("idle-tail"),
                    {"limit": "sender", "flows.0.active_goodput_bps": harness.near(570e6, 0.25)})
        self.expect(self.analyze("cnp-steady-rate"), {"limit": "congestion"})

    def test_a_window_of_whole_messages_is_not_guessed(self):
        self.expect(self.analyze("window-512-aligned"),
                    {"candidates": ["nic-window", "send-queue"], "flows.0.window_messages": 8})

    def test_a_small_ceiling_between_messages_is_named_plainly_and_keeps_its_candidates(self):
        result = self.analyze("send-queue")
        self.expect(result, {"limit": "send-queue", "candidates": ["nic-window", "send-queue"]})
        self.assertRegex(result["summary"], "^The send queue is probably the limit")
        finding = result["findings"][0]
        self.assertIn("also fits nic-window", finding["detail"])
        self.assertRegex(finding["remedies"][0]["summary"], "^Use a depth of")
        self.assertNotIn("mlxconfig", str(finding))

    def test_a_sender_that_waits_for_few_completions_might_also_keep_a_timer(self):
        self.expect(self.analyze("send-queue-cq-mod"), {"candidates": ["nic-window", "send-queue", "sender"]})

    def test_what_a_sender_had_in_flight_is_no_window_unless_it_stopped_there(self):
        self.expect(self.analyze("sender-idle"), {"flows.0.window_packets": None, "flows.0.in_flight_packets": 40})

    def test_data_that_comes_without_a_break_fills_the_link_though_no_queue_shows(self):
        """READs over 37 Mb/s. The capture starts late, so that its least round trip holds the queue already."""
        self.expect(self.analyze("bottleneck-reads-mid-transfer"),
                    {"limit": "link", "groups.0.link_rate_bps": harness.near(37e6, 0.03)})

    def test_a_read_depth_that_no_handshake_confirms_is_only_probable(self):
        self.assertRegex(self.analyze("read-depth")["summary"], "^The read depth is probably the limit")

    def test_a_stall_after_an_ignored_nak_is_ended_by_the_timer(self):
        self.expect(self.analyze("loss"), {"stalls.0.length_ns": (268 * MS, 330 * MS), "stalls.0.ended_by": "timeout"})

    def test_both_ends_give_the_same_goodput(self):
        at_sender = self.analyze("window-129")["goodput_bps"]
        self.expect(self.analyze("window-129-at-receiver"), {"goodput_bps": harness.near(at_sender, 0.01)})

    def test_a_full_link_gives_its_rate(self):
        self.expect(self.analyze("bottleneck-at-receiver"), {"groups.0.link_rate_bps": harness.near(30e6, 0.02)})

    def test_reordering_is_not_called_loss(self):
        self.expect(self.analyze("reorder-at-receiver"), {"limit": "reordering"}, lacks=["loss", "capture-loss"])

    def test_a_small_hop_is_named(self):
        result = self.analyze("mtu-black-hole")
        self.expect(result, {"limit": "unreachable", "goodput_bps": 0}, lacks=["one-direction"])
        self.assertIn("-m 1024", harness.finding(result, "path-mtu")["remedies"][0]["summary"])

    def test_an_outage_is_a_stall_that_the_timer_ends(self):
        self.expect(self.analyze("outage"), {"stalls.0.length_ns": (268 * MS, 310 * MS), "stalls.0.cause": "loss",
                                             "stalls.0.ended_by": "timeout", "stalls.0.frames": "362-366"},
                    has=["stall"])

    def test_a_few_stray_resends_do_not_blame_the_ack_timeout(self):
        stray = harness.finding(self.analyze("outage"), "early-resend")  # 12 in 400 round trips; the timeout is 268 ms
        self.assertEqual(stray["severity"], "info")
        self.assertNotIn("-u ", str(stray))
        self.assertIn("-u 16", str(harness.finding(self.analyze("timeout-short"), "early-resend")))

    def test_the_text_leads_with_the_verdict_and_the_page_is_small(self):
        page = self.scratch() / "page.html"
        text = self.text("analyze", CAPTURES / "window-512.pcap.gz", "--html", page)
        self.assertRegex(text, r"\AThe NIC's window is the limit.* 512 packets")
        self.assertLess(page.stat().st_size, 2e6)


class Built(harness.Case):
    def analyze(self, packets):
        return self.json("analyze", "-", stdin=p.pcap(packets))

    def test_faults_of_the_capture_leave_the_verdict(self):
        packets, dice = p.load(CAPTURES / "window-129-mid-path.pcap.gz"), random.Random(1)
        for fault, changed in [("capture-loss", [packet for packet in packets if dice.random() > 0.05]),
                               ("capture-duplicates", packets + [(t + 700, n, frame) for t, n, frame in packets]),
                               (None, packets[777:])]:
            with self.subTest(fault):
                self.expect(self.analyze(changed),
                            {"limit": "nic-window", "flows.0.window_packets": 129, "flows.0.resent_packets": 0,
                             "flows.0.rtt_ns": harness.near(40 * MS, 0.05)},
                            has=[fault] if fault else [], lacks=FAULTS - {fault})

    def test_a_missed_last_packet_does_not_double_the_ceiling(self):
        packets, dice = p.load(CAPTURES / "one-at-a-time.pcap.gz"), random.Random(1)
        self.expect(self.analyze([packet for packet in packets if dice.random() > 0.1]),
                    {"limit": "send-queue", "flows.0.window_packets": 8, "flows.0.window_messages": 1})

    def test_a_late_start_among_resends_gives_the_round_trip_or_none(self):
        for name, rtt_ns in [("timeout-short", harness.near(50 * MS, 0.05)), ("rnr", None)]:
            packets = p.load(CAPTURES / f"{name}.pcap.gz")
            self.expect(self.analyze(packets[len(packets) // 4:]), {"flows.0.rtt_ns": rtt_ns})

    def test_one_direction_gives_no_verdict(self):
        packets = p.writes(2000, 5 * MS, lambda _: 200)
        for answers in (False, True):
            self.expect(self.analyze([packet for packet in packets if p.is_answer(packet) == answers]),
                        {"limit": "unknown"}, has=["one-direction"], lacks=["unreachable"])

    def test_one_burst_gives_no_verdict(self):
        self.expect(self.analyze(p.writes(480, 5 * MS)), {"limit": "unknown", "candidates": []})

    def test_the_psn_wraps(self):
        self.expect(self.analyze(p.writes(3000, 5 * MS, lambda _: 300, psn=2**24 - 1000)),
                    {"limit": "nic-window", "capture.flows": 1, "flows.0.payload_bytes": 3000 * p.MTU}, lacks=FAULTS)

    def test_a_reused_qp_number_is_a_new_flow(self):
        first = p.writes(1000, MS, lambda _: 100)
        second = [(t + 100 * MS, n, frame) for t, n, frame in p.writes(2000, MS, lambda _: 200, psn=5000000)]
        self.expect(self.analyze(first + second), {"flows.0.window_packets": 200, "flows.1.window_packets": 100},
                    lacks=FAULTS)

    def test_many_qps_with_the_same_psns_give_one_verdict_and_a_bounded_list(self):
        packets = [packet for qp in range(1100) for packet in p.writes(
            64, 50 * MS, lambda _: 16, 64, lambda i, at: max(at, qp * 15 * US), qp=0x100 + qp)]
        result = self.analyze(packets)
        self.expect(result, {"limit": "nic-window", "capture.flows": 1100, "capture.groups": 1, "groups.0.qps": 1100,
                             "groups.0.window_packets": 16, "groups.0.rtt_ns": harness.near(50 * MS, 0.01)},
                    lacks=FAULTS)
        self.assertEqual(len(result["flows"]), 1024)

    def test_a_flow_longer_than_its_log_is_counted_once(self):
        result = self.analyze(p.writes(80000, MS, lambda _: 40, message=1))
        self.expect(result, {"limit": "send-queue", "flows.0.window_messages": 40,
                             "flows.0.payload_bytes": 80000 * p.MTU, "flows.0.time_split.sending": (0.03, 0.04),
                             "goodput_bps": harness.near(40 * 8 * p.MTU / 1e-3, 0.01)},
                    lacks=FAULTS)
        self.assertLessEqual(len(result["timeline"]), 512)

    def test_a_change_of_regime_gives_both_parts(self):
        def leaves(i, at):
            return max(at, 60 * MS + (i - 3000) // 50 * 7 * MS) if i >= 3000 else at
        self.expect(self.analyze(p.writes(3500, 2 * MS, lambda _: 110, 50, leaves)),
                    {"phases.0.cause": "nic-window", "phases.0.end_ns": (50 * MS, 65 * MS), "phases.1.cause": "sender"},
                    has=["regime-change"])

    def test_pause_frames_that_cover_the_gaps_are_the_limit(self):
        def leaves(i, at):
            return max(at, at // MS * MS + 600 * US)
        pauses = [p.pause(ms * MS + after, quanta) for ms in range(10) for after, quanta in ((0, 65535), (599 * US, 0))]
        self.expect(self.analyze(p.writes(4000, 2 * MS, leaves=leaves) + pauses),
                    {"limit": "pause", "flows.0.time_split.pause": (0.5, 0.65)}, lacks=FAULTS)

    def test_a_stray_pause_frame_is_not_the_limit(self):
        self.expect(self.analyze(p.writes(3000, 5 * MS, lambda _: 300) + [p.pause(7 * MS, 100)]),
                    {"limit": "nic-window"}, has=["pause"])

    def test_a_sender_that_cnps_slow_down_is_congestion(self):
        cnps = [p.roce(MS + i * 500 * US, p.CNP, 0, back=True, extension=bytes(16)) for i in range(30)]
        slowed = p.writes(5000, 200 * US, leaves=lambda i, at: at + 3 * US * (at > MS))
        self.expect(self.analyze(slowed + cnps), {"limit": "congestion", "groups.0.cnps": 30})

    def test_cnps_on_a_full_link_are_not_the_limit(self):
        cnps = [p.roce(i * 500 * US, p.CNP, 0, back=True, extension=bytes(16)) for i in range(8)]
        self.expect(self.analyze(p.writes(5000, 200 * US) + cnps),
                    {"limit": "link", "groups.0.link_rate_bps": harness.near(10e9, 0.01)})

    def test_unreliable_packets_are_counted_and_not_judged(self):
        packets = [p.roce(i * US + i // 64 * MS, p.UC | p.WRITE_MIDDLE, 2 * i, payload=p.MTU) for i in range(640)]
        result = self.analyze(packets)
        self.expect(result, {"limit": "unknown", "flows.0.transport": "uc", "flows.0.payload_bytes": 640 * p.MTU},
                    lacks=FAULTS)
        self.assertNotIn("tcpdump", str(result["findings"]), "no other capture would show more")

    def test_a_receiver_that_is_never_ready_is_not_unreachable(self):
        send_only, rnr_nak = 0x04, 0x2c
        packets = [packet for ms in range(0, 20, 2) for packet in (
            p.roce(ms * MS, send_only, 0, payload=p.MTU), p.answer((ms + 1) * MS, 0, syndrome=rnr_nak))]
        self.expect(self.analyze(packets), {"limit": "receiver-not-ready"}, lacks=["unreachable"])

    def test_a_fatal_nak_is_named(self):
        result = self.analyze(p.writes(10, MS) + [p.answer(MS, 0, syndrome=0x62)])
        self.assertIn("remote access", harness.finding(result, "fatal-nak")["summary"])

    def test_wrong_usage_is_refused(self):
        self.refused("analyze", status=2, says="nothing to analyze")
        self.refused("analyze", "a.pcap", "--filter", "udp", status=2, says="--filter needs --interface")
        self.refused("analyze", "a.pcap", "--interface", "lo", status=2, says="both files and --interface")


class Simulated(harness.Case):
    def analyze(self, path, workload):
        capture = self.capture = self.scratch() / "run.pcap"
        harness.run("bw", f"sim:{path}", *workload.split(), "--capture", capture)  # a run that fails leaves one too
        return self.json("analyze", capture)

    def test_a_wait_at_the_end_of_each_message_does_not_double_the_round_trip(self):
        self.expect(self.analyze("rate=10G,rtt=50ms,window=512", "-s 3M -t 1 -D 1s"),
                    {"limit": "nic-window", "flows.0.rtt_ns": harness.near(50 * MS, 0.01),
                     "flows.0.window_packets": 512})

    def test_a_queue_that_overflows_is_loss_though_the_wire_is_full_or_some_qps_starve(self):
        self.expect(self.analyze("rate=2500M,rtt=2ms,port=10G,tap=server", "-s 8M -D 1s"), {"limit": "loss"})
        self.expect(self.analyze("rate=1G,rtt=5ms,mtu=1024,window=512,port=100G", "-q 16 -D 1s"), {"limit": "loss"})

    def test_pause_frames_that_keep_a_port_to_a_full_link_are_not_the_limit(self):
        self.expect(self.analyze("rate=10G,port=40G,rtt=11.8ms,pfc=100K", "-q 32 -s 1M -D 100ms"), {"limit": "link"})
        self.expect(self.analyze("rate=10G,rtt=11.8ms,pause=50%", "-q 32 -s 1M -D 100ms"), {"limit": "pause"})

    def test_a_paced_sender_at_the_receiver_is_a_candidate_until_the_round_trip_is_given(self):
        result = self.analyze("rate=10G,rtt=20ms,tap=server", "--rate-limit 200M -D 1s")
        self.assertIn("sender", result["candidates"])
        self.expect(result, {"flows.0.rtt_ns": None, "flows.0.rtt_range_ns.high": None})
        self.expect(self.json("analyze", self.capture, "--rtt", "20ms"), {"limit": "sender", "flows.0.rtt_ns": 20 * MS})

    def test_lost_read_data_is_only_loss(self):
        for workload in ("-s 8K -q 4", "-s 1M -q 2"):
            with self.subTest(workload):
                self.expect(self.analyze("rate=200M,rtt=20ms,mtu=1024,window=128,loss=1%,tap=server",
                                         f"--op read -o 16 -D 2s {workload}"),
                            {"limit": "loss"}, lacks=["early-resend", "capture-loss"])

    def test_reordering_past_the_tap_is_not_loss(self):
        self.expect(self.analyze("rate=216M,rtt=1682us,mtu=256,reorder=0.8%,tap=client", "-s 32K -t 29 -q 5 -D 300ms"),
                    {"limit": "reordering"})

    def test_a_burst_is_not_released_by_its_own_ack(self):
        self.expect(self.analyze("rate=1G,rtt=9ms,mtu=1024,window=29,tap=server", "--op send -s 2K -t 32 -D 300ms"),
                    {"limit": "nic-window", "flows.0.window_packets": 29})


if __name__ == "__main__":
    unittest.main()

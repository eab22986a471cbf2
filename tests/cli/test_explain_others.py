"""explain, on made-up output of NCCL, nccl-tests and UCX, in the formats that their sources print."""
import json
import unittest

from harness import near
from test_explain import FLAWS, FORMS, MIB, Explain, recorded, without

NCCL_WARN = "node1:411:502 [0] transport/net_ib.cc:900 NCCL WARN "
NCCL_TABLE = """\
# nThread 1 nGpus 1 minBytes 8 maxBytes 134217728 step: 4096(factor) warmup iters: 5 iters: 20 validation: 1
#
# Using devices
#  Rank  0 Group  0 Pid   4100 on       east device  0 [0000:17:00] NVIDIA A100
#  Rank  1 Group  0 Pid   5200 on       west device  0 [0000:17:00] NVIDIA A100
#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
           8             2     float     sum      -1  10043.1    0.00    0.00      0  10041.9    0.00    0.00      0
       32768          8192     float     sum      -1  10060.2    0.00    0.00      0  10058.0    0.00    0.00      0
   134217728      33554432     float     sum      -1   167772    0.80    0.80      0   163680    0.82    0.82      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 0.271
"""
RULE = "+--------------+--------------+----------+---------+---------+----------+----------+-----------+-----------+\n"
UCX_HEADING = (RULE + "|              |              |       overhead (usec)        |   bandwidth (MB/s)  |"
               "  message rate (msg/s) |\n" + RULE + "|    Stage     | # iterations | 50.0%ile | average | overall |"
               "  average |  overall |  average  |  overall  |\n" + RULE)
UCX_ROWS = """\
[thread 0]              1600      0.410   625.000   625.000     1600.00    1600.00        1600        1600
[thread 0]              2400      0.420  1250.000   833.333      800.00    1200.00         800        1200
Final:                  3000      0.420  1666.667  1000.000      600.00    1000.00         600        1000
"""
UCX_TABLE = "$ ucx_perftest west -t tag_bw -s 1048576 -n 3000\n" + UCX_HEADING + UCX_ROWS
UCX_LATENCY = (UCX_HEADING.replace("overhead", " latency") +
               "Final:                  1000   2500.100  2510.000  2510.000        0.00       0.00         398  398\n")

# The others take a table apart by perftest's labels.
KEPT_FORMS = ["quoted in mail", "in a log", "under mpirun", "commented out", "in a code block", "escaped for Markdown",
              "with line numbers", "as HTML", "in a JSON string", "with single spaces", "with blank lines",
              "with remarks", "with decimal commas", "with non-breaking spaces", "from Windows", "with a BOM",
              "wrapped at 72", "wrapped at 56", "on one line"]


class Errors(Explain):
    def failures(self, text):
        return [f for f in self.explain(text)["findings"] if f["id"] == "run-failed"]

    def test_every_way_of_printing_a_status(self):
        for text, status, vendor_error in [
            (" Failed status-transport retry counter exceeded (12): wr_id 0 syndrom 0x81", 12, 0x81),
            (" Failed status-Work Request Flushed Error (5): wr_id 0 syndrom 0xf9", 5, 0xf9),
            ("Failed status remote access error (10) for wr_id 2", 10, None),
            (" Bad wc status 4", 4, None),
            (NCCL_WARN + "NET/IB : Got completion with error 12, opcode 0, len 0, vendor err 129", 12, 129),
            (NCCL_WARN + "NET/IB : Got completion from peer fe80::1%ib0<33397> with error 4, opcode 32611, len 32611, "
             "vendor err 81 (Send)", 4, 81),
            (NCCL_WARN + "NET/IB: Got completion from peer 192.0.2.2<54862> with status=12 opcode=0 len=0 "
             "vendor err 129 (Recv)", 12, 129),
            (NCCL_WARN + "NET/IB: Got completion from peer 192.0.2.2<54862> with status=IBV_WC_REM_ACCESS_ERR(10) "
             "opcode=IBV_WC_SEND(0) vendor_err=136 hca mlx5_0", 10, 136),
            (NCCL_WARN + "NET/IB: Got completion from peer 192.0.2.2<54862>\nwith status=13 opcode=0 len=0 "
             "vendor err 135", 13, 135),
            ("ib_mlx5_log.c:179  Transport retry count exceeded on mlx5_0:1/RoCE (synd 0x15 vend 0x81 hw_synd 0/0)",
             12, 0x81),
            ("UCX  ERROR send completion with error: RNR retry counter exceeded [qpn 0x11 wrid 0x1 vendor_err 0x87]",
             13, 0x87),
            ("nvme nvme0: SEND for CQE 0x00000000c0ffee00 failed with status remote operation error (11)", 11, None),
            ("error polling LP CQ with status RETRY EXCEEDED ERROR status number 12 for wr_id 1 vendor error 129",
             12, 129),
        ]:
            for form in ["", "under mpirun", "in a log", "in a JSON string", "escaped for Markdown", "from Windows"]:
                with self.subTest(text, form=form):
                    [failure] = self.failures(FORMS.get(form, str)(text + "\n"))
                    self.assertEqual((failure["evidence"]["status"], failure["evidence"].get("vendor_error")),
                                     (status, vendor_error))

    def test_the_first_cause_of_many_ranks_is_given_in_nccls_terms(self):
        line = NCCL_WARN + "NET/IB: Got completion from peer 10.0.0.2<1> with status=%d opcode=0 len=0 vendor err 1 "
        gids = "(Recv) localGid fe80::1 remoteGids::ffff:192.0.2.2\n"
        text = line % 5 + "\n" + line % 12 + gids + "[rank3]: ncclRemoteError: A call failed\n" + line % 5
        [failure] = self.failures(text)
        self.assertIn("link-local", failure["detail"])
        self.assertRegex(json.dumps(failure["remedies"]), "NCCL_IB_GID_INDEX.*longhaul doctor 192.0.2.2")

    def test_each_message_gives_its_cause(self):
        for text, says in [
            (NCCL_WARN + "Call to ibv_reg_mr failed with error Cannot allocate memory", "ulimit -l"),
            (NCCL_WARN + "Call to ibv_reg_mr_iova2 failed with error Bad address", "nvidia-peermem"),
            ("$ ib_write_bw --use_cuda=0\nCouldn't allocate MR\n Couldn't create IB resources", "nvidia-peermem"),
            ("Couldn't allocate MR with error=14", "nvidia-peermem"),
            ("Couldn't allocate MR with error=12", "ulimit -l"),
            (NCCL_WARN + "Call to ibv_create_qp failed with error Cannot allocate memory", "ulimit -l"),
            (NCCL_WARN + "Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1", "GID_INDEX"),
            (NCCL_WARN + "NET/IB : mlx5_0:1 Got async event : port error", "port went down"),
            (NCCL_WARN + "socketStartConnect: Connect to 192.0.2.2<41000> failed : No route to host", "SOCKET_IFNAME"),
            (NCCL_WARN + "socketProgress: Connection closed by remote peer west<41000>", "its log"),
            ("ncclSystemError: System call (e.g. socket, malloc) or external library call failed", "NCCL_DEBUG=WARN"),
            (NCCL_TABLE.replace("0 OK", "7 FAILED"), "wrong data"),
            (" size mismatch: local=4096, remote=65536\n Failed to negotiate parameters", "different options"),
        ]:
            with self.subTest(text):
                [failure] = self.failures(text + "\n")
                self.assertIn(says, json.dumps(failure))

    def test_what_nccl_only_notes_is_no_failure(self):
        retry = "n:1:2 [0] NCCL INFO Call to ibv_modify_qp failed with 110 Connection timed out, retrying 1/35\n"
        self.expect(self.explain(retry + NCCL_TABLE), lacks=FLAWS)
        self.expect(self.explain("n:1:2 [0] NCCL INFO Using network Socket\n"), has=["no-rdma"], lacks=FLAWS)
        for text in ["ssh: Connection closed by remote peer\n", "job failed with status (3)\n",
                     "HTTP status number 4\n"]:
            self.refused("explain", stdin=text.encode(), status=1, says="no perftest output")


class Tables(Explain):
    def test_every_form_reads_as_the_clean_text_does(self):
        for text, goodput_bps, size_bytes, rows in [(NCCL_TABLE, 0.82 * 8e9, 128 << 20, 3),
                                                    (UCX_TABLE, 1000 * MIB, 1 << 20, 1)]:
            for form in ["", *KEPT_FORMS]:
                with self.subTest(text[:20], form=form):
                    self.expect(self.explain(FORMS.get(form, str)(text)),
                                {"best.goodput_bps": near(goodput_bps, 1e-6), "best.size_bytes": size_bytes,
                                 "runs.0.rows": rows}, lacks=FLAWS + ["unsteady"])

    def test_nccls_own_lines_may_come_in_the_middle_of_a_row(self):
        text = NCCL_TABLE.replace("-1   167772", "-1east:1:1 [0] NCCL INFO Launch mode Parallel\n   167772")
        self.expect(self.explain(text), {"best.goodput_bps": 6.56e9}, lacks=FLAWS)
        self.expect(self.explain(NCCL_TABLE.split("167772")[0]), {"runs.0.rows": 2}, has=["unread-lines"])

    def test_ranks_that_never_crossed_the_network(self):
        for text, says in [(NCCL_TABLE.replace("west", "east"), "on one host"),
                           (NCCL_TABLE.replace("Rank  1", "Rank  0"), "MPI=1")]:
            self.assertIn(says, self.explain(text)["findings"][0]["detail"])

    def test_rows_of_other_releases_and_collectives(self):
        for row, busbw in [(" 1048576 262144 float sum 104.9 10.00 17.50 2e-07 104.9 10.00 17.50 2e-07", 17.5),
                           ("  1048576  131072  half  104.9  10.00  7.50  0e+00  104.9  10.00  7.50  0e+00", 7.5),
                           ("  1048576  262144  float  none  0  104.9  10.00  10.00  N/A  209.7  5.00  5.00  N/A", 10),
                           ("17179869184  4294967296  float  sum  -1  1.7e+06  10.00  15.00  0", 15)]:
            with self.subTest(row):
                self.expect(self.explain(row + "\n"), {"best.goodput_bps": busbw * 8e9}, lacks=FLAWS)

    def test_ucx_gives_the_whole_run_and_works_out_the_size(self):
        for text in [UCX_HEADING + UCX_ROWS, UCX_HEADING + "Final:  3,000  4000.000  1000.00  1,000\n",
                     "ucx_perftest -t ucp_get west\niterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,"
                     "overall_bw,avg_mr,overall_mr\n3000,0.420,1666.667,1000.000,600.00,1000.00,600,1000\n"]:
            with self.subTest(text):
                self.expect(self.explain(text), {"best.goodput_bps": 1000 * MIB, "best.size_bytes": 1 << 20},
                            lacks=FLAWS)
        self.expect(self.explain(without("Final", UCX_TABLE)), {"best.goodput_bps": 1200 * MIB})

    def test_ucx_latency_is_half_a_round_trip(self):
        for name in ["$ ucx_perftest west -t tag_lat\n", "| API: protocol layer |\n| Test: tag match latency |\n"]:
            self.expect(self.explain(name + UCX_LATENCY), {"best.rtt_ns": 5000200, "best.goodput_bps": None},
                        lacks=FLAWS)
        self.expect(self.explain(UCX_LATENCY), {"best.rtt_ns": None}, has=["unit-unknown"])

    def test_the_bus_bandwidth_is_held_against_the_link_only_between_two_ranks_on_two_hosts(self):
        self.expect(self.explain(NCCL_TABLE, "--rtt", "10ms", "--rate", "6.8G"), {"limit": "link"})
        result = self.explain(NCCL_TABLE, "--rtt", "10ms", "--rate", "100G")
        self.assertLessEqual({"nic-window", "send-queue"}, set(result["candidates"]))
        [line] = [line for remedy in result["findings"][0]["remedies"] for line in remedy["lines"] if "--for" in line]
        self.assertIn("NCCL_BUFFSIZE", self.text(*line.split()[1:]))
        for text in [NCCL_TABLE.replace("west", "east"), without("Rank", NCCL_TABLE)]:
            self.expect(self.explain(text, "--rtt", "10ms", "--rate", "6.8G"), {"limit": "unknown"})

    def test_the_three_programs_in_one_text(self):
        result = self.explain(NCCL_TABLE + recorded("write-bw.txt") + UCX_TABLE + recorded("read-lat.txt") + NCCL_TABLE)
        self.assertEqual([(run["program"], run["rows"]) for run in result["runs"]],
                         [("nccl-tests", 3), ("perftest", 1), ("ucx_perftest", 1), ("perftest", 1), ("nccl-tests", 3)])
        self.expect(result, lacks=FLAWS)


if __name__ == "__main__":
    unittest.main()

"""`longhaul mesh` on the simulated link. tests/lab/test_site.py has real hosts."""
import unittest

import harness
from harness import finding, near

FOUR = "sim:rate=40G,rtt=2ms,port=25G,hosts=4"
FULL_BPS = 40e9 * 4096 / (4096 + 82)  # RoCEv2 takes 82 bytes a packet
QUEUE_BPS = 32 * 65536 * 8 / 2e-3  # what -t 32 allows one pair


class Measuring(harness.Case):
    def test_windows_add_up_while_the_link_has_room(self):
        mesh = self.json("mesh", "sim:rate=400G,rtt=10ms,port=100G,window=512,hosts=16")
        window_bps = 512 * 4096 * 8 / 10e-3
        self.expect(mesh, {"goodput_bps": near(16 * window_bps, 0.02), "limit": "nic-window", "confidence": "high",
                           "window_packets": 512, "simulated": True, "fairness_fraction": (0.999, 1.001),
                           "pairs.15.from": "a16", "pairs.15.to": "b16", "pairs.15.limit": "nic-window",
                           "pairs.15.goodput_bps": near(window_bps, 0.02),
                           "pairs.15.share_fraction": near(1 / 16, 0.01)})
        self.assertAlmostEqual(sum(pair["goodput_bps"] for pair in mesh["pairs"]), mesh["goodput_bps"], delta=16)

    def test_a_full_link_is_shared_and_blamed_on_no_host(self):
        mesh = self.json("mesh", FOUR, "-t", 48)
        self.expect(mesh, {"goodput_bps": near(FULL_BPS, 0.01), "limit": "link", "loss_fraction": 0},
                    lacks=["slow-host", "hash-collision", "unfair"])
        for pair in mesh["pairs"]:
            self.expect(pair, {"goodput_bps": near(FULL_BPS / 4, 0.02), "limit": "link"})

    def test_one_pair_gets_what_bw_gets(self):
        path = "sim:rate=10G,rtt=5ms,window=128"
        self.expect(self.json("mesh", path + ",hosts=1", "-q", 4),
                    {"goodput_bps": near(self.json("bw", path, "-q", 4)["goodput_bps"], 0.01)})

    def test_hosts_that_overflow_the_queue_are_told_to_tune(self):
        mesh = self.json("mesh", FOUR + ",queue=256K", "-D", "100ms")
        self.expect(mesh, {"goodput_bps": (0, 0.9 * FULL_BPS), "limit": "loss"}, lacks=["slow-host", "hash-collision"])
        self.assertRegex(finding(mesh, "loss")["remedies"][0]["lines"][0], "^longhaul mesh sim:.* --tune$")

    def test_a_link_that_is_just_full_is_told_from_the_windows(self):
        mesh = self.json("mesh", "sim:rate=200G,rtt=2ms,mtu=1024,window=128,hosts=16", "-q", 23)
        self.expect(mesh, {"limit": "link"})

    def test_qps_that_lost_their_first_message_are_waited_for(self):
        mesh = self.json("mesh", "sim:rate=10G,rtt=5ms,port=10G,queue=600K,hosts=2", "-q", 52, "-t", 1)
        self.expect(mesh, {"goodput_bps": near(FULL_BPS / 4, 0.01)})

    def test_each_direction_has_the_whole_link(self):
        self.expect(self.json("mesh", FOUR, "--rate-limit", "9G", "-b"),
                    {"goodput_bps": near(72e9, 0.02), "reverse_bps": near(36e9, 0.02), "limit": "sender"})

    def test_a_queue_that_holds_up_acks_is_no_full_link_and_tuning_paces_for_it(self):
        mesh = self.json("mesh", "sim:rate=10G,rtt=5ms,hosts=4", "-t", 26, "-b")
        self.expect(mesh, {"goodput_bps": (0, 0.4 * FULL_BPS), "limit": "unknown"})
        tuned = self.json(*mesh["findings"][0]["remedies"][0]["lines"][0].split()[1:])
        self.expect(tuned, {"goodput_bps": near(FULL_BPS / 2, 0.03), "limit": "link"})

    def test_all_to_all_has_every_pair_once_and_no_end_twice_in_a_round(self):
        mesh = self.json("mesh", FOUR, "-t", 32, "--pattern", "all-to-all")
        self.expect(mesh, {"goodput_bps": near(4 * QUEUE_BPS, 0.03)})
        for keys in (("from", "to"), ("round", "from"), ("round", "to")):
            self.assertEqual(len({tuple(pair[key] for key in keys) for pair in mesh["pairs"]}), 16, keys)

    def test_256_pairs_connect_in_the_round_trips_of_one(self):
        one, many = (self.json("mesh", f"sim:rate=100G,rtt=10ms,window=64,hosts={hosts}") for hosts in (1, 256))
        self.expect(many, {"setup_ns": one["setup_ns"], "goodput_bps": near(256 * one["goodput_bps"], 0.02)})


class Suspects(harness.Case):
    SLOW = FOUR + ",slow-host=2,slow-port=2G"

    def test_a_slow_host_is_run_alone_and_named(self):
        for pattern in ("one-to-one", "all-to-all"):
            mesh = self.json("mesh", self.SLOW, "-t", 32, "--pattern", pattern)
            self.expect(mesh, {"limit": "send-queue", "pairs.1.mark": "slow", "pairs.1.limit": "link",
                               "pairs.0.alone_bps": None}, lacks=["hash-collision", "unfair"])
            self.assertEqual([f["evidence"]["host"] for f in mesh["findings"] if f["id"] == "slow-host"], ["a2"])
            self.expect(finding(mesh, "slow-host"), {"evidence.alone_bps": near(FULL_BPS / 20, 0.02)})

    def test_a_slow_host_is_found_beside_a_full_link(self):
        self.expect(self.json("mesh", self.SLOW, "-t", 64), {"limit": "link", "goodput_bps": near(FULL_BPS, 0.01)},
                    has=["slow-host"], lacks=["hash-collision"])

    def test_qps_on_one_member_are_no_slow_host_and_the_remedy_works(self):
        mesh = self.json("mesh", FOUR + ",members=4,seed=1,queue=64M", "-t", 36)
        self.expect(mesh, {"goodput_bps": (0, 0.76 * FULL_BPS)}, has=["hash-collision"], lacks=["slow-host", "unfair"])
        slow = [pair for pair in mesh["pairs"] if pair["mark"] == "slow"]
        self.assertEqual(len(slow), 2)
        for pair in slow:
            self.expect(pair, {"goodput_bps": near(FULL_BPS / 8, 0.02),
                               "alone_bps": (0.9 * FULL_BPS / 4, FULL_BPS / 4)})
        remedy = finding(mesh, "hash-collision")["remedies"][0]
        self.assertGreater(remedy["goodput_bps"], 1.15 * mesh["goodput_bps"])
        self.expect(self.json(*remedy["lines"][0].split()[1:]), {"goodput_bps": near(remedy["goodput_bps"], 0.03)})

    def test_qps_that_overflow_one_member_are_told_from_an_overflowing_link(self):
        self.expect(self.json("mesh", "sim:rate=20G,rtt=1ms,port=10G,hosts=2,members=2,seed=2", "-t", 24),
                    has=["hash-collision"])
        self.expect(self.json("mesh", "sim:rate=10G,rtt=1ms,hosts=2", "-t", 24), has=["loss"], lacks=["hash-collision"])


class Tuning(harness.Case):
    def tuned(self, path, *words, full_bps=FULL_BPS, least=0.96):
        """The printed line must fill the link by itself."""
        mesh = self.json("mesh", path, "--tune", *words)
        again = self.json(*finding(mesh, "tuned")["remedies"][0]["lines"][0].split()[1:])
        for result in (mesh, again):
            self.expect(result, {"goodput_bps": (least * full_bps, full_bps), "loss_fraction": 0})
        return mesh

    def test_sixteen_hosts_fill_400g_with_little_more_than_it_holds(self):
        best = self.tuned("sim:rate=400G,rtt=10ms,port=100G,window=512,hosts=16", full_bps=10 * FULL_BPS)["best"]
        self.assertLess(16 * best["qps"] * best["depth"] * best["size_bytes"], 1.15 * 400e9 / 8 * 10e-3)
        self.assertIsNone(best["rate_limit_bps"])

    def test_a_shallow_queue_is_paced_for(self):
        best = self.tuned(FOUR + ",queue=256K", "--rate", "40G", "-t", 8)["best"]
        self.expect(best, {"rate_limit_bps": near(FULL_BPS / 4, 0.03)})

    def test_pairs_that_an_overflow_starved_are_tuned_with_the_rest(self):
        mesh = self.tuned("sim:rate=10G,rtt=0.2ms,queue=256K,hosts=16", full_bps=FULL_BPS / 4)
        self.expect(mesh, {"failed_pairs": 0})

    def test_fast_hosts_fill_their_ports_beside_a_slow_one(self):
        self.tuned("sim:rate=40G,rtt=5ms,port=10G,hosts=4,slow-host=3,slow-port=2G", "-t", 8, full_bps=0.8 * FULL_BPS)

    def test_the_members_of_a_group_get_enough_qps(self):
        self.tuned(FOUR + ",members=4,seed=1,queue=64M", "-t", 8, least=0.9)


class Forms(harness.Case):
    def test_the_matrix_is_a_table_and_a_heat_map_also_when_saved(self):
        folder = self.scratch()
        text = self.text("mesh", Suspects.SLOW, "-t", 32, "--pattern", "all-to-all", "--save", folder / "mesh.json")
        self.assertRegex(text, r"b1 +b2 +b3 +b4\n +a1( +8\.\d+ Gb/s){4}\n +a2( +1\.96 Gb/s){4}\n")
        self.assertEqual(self.text("report", folder / "mesh.json", "--html", folder / "mesh.html"), text)
        page = (folder / "mesh.html").read_text()
        self.assertEqual(page.count('<i style="grid-area:'), 16)
        self.assertIn('<i style="grid-area:3/4;--v:24%" title="a2 to b3: 1.96 Gb/s">', page)

    def test_min_rate_tests_the_sum(self):
        self.text("mesh", FOUR, "-t", 32, "--min-rate", "30G")
        self.text("mesh", FOUR, "-t", 32, "--min-rate", "35G", status=3)

    def test_wrong_usage_starts_no_host(self):
        for words, says in (
            ([], "needs either --from"),
            (["--from", "a1"], "needs either --to"),
            (["b1"], "not a simulated path"),
            ([FOUR, "--from", "a1"], "beside --from"),
            ([FOUR, "--pattern", "many-to-one"], "a receiver for each sender"),
            ([FOUR + ",slow-host=5,slow-port=1G"], "slow-host is above hosts"),
            (["--from", "a[1-3]", "--to", "b[1-2]"], "there are 3 and 2"),
            (["--from", "a[1-2]", "--to", "b[1-2]", "-d", "m[0-1]", "--to-file", "/dev/null"], "either --to or"),
            (["--from", "a[1-2]", "--to", "b[1-2]/m0", "-d", "m[0-1]"], "there are 4 and 2"),
            (["--from", "a1", "--to-file", "/dev/null"], "no host in the list"),
            (["--from", "a[1-2", "--to", "b1"], "--from: .* bracket"),
            (["--from", "a1,a1", "--to", "b1"], "a1 is there twice"),
            (["--from", "a1", "--to", "me@a1"], "a1 would send to itself"),
            (["--from", "a1", "--to", "b[1-2]=192.0.2.1"], "2 ends and 1 addresses"),
            (["--from=-v", "--to", "b1"], "cannot be the name"),
            (["--from", "a;b", "--to", "b1"], "cannot be the name"),
            (["--from", "a[1-5000]", "--to", "b1"], "more than 4096 ends"),
            (["--from", "a[1-200]", "--to", "b[1-200]", "--pattern", "all-to-all"], "limit is 16384"),
        ):
            with self.subTest(words):
                self.refused("mesh", *words, status=2, says=says, env={"PATH": "/nonexistent"})
        self.refused("bw", FOUR, status=2, says="longhaul mesh")

    def test_a_missing_launcher_is_named(self):
        bare = {"PATH": "/nonexistent", "SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "a[1-2]"}
        self.refused("mesh", "--from", "a1", "--to", "b1", status=1, says="cannot run srun", env=bare)
        self.refused("mesh", "--from", "c1", "--to", "b1", status=1, says="cannot run ssh", env=bare)


if __name__ == "__main__":
    unittest.main()

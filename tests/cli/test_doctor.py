"""doctor on made-up sysfs trees and firmware dumps."""
import json
import os
import signal
import subprocess
import unittest

import harness

DATA = harness.DATA / "doctor"
SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}
PORT = "class/infiniband/mlx5_0/ports/1/"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def function(now, most, vendor="0x8086"):
    """A PCI function whose link runs at `now` and can do `most`, each as (generation, width)."""
    return {"current_link_speed": f"{SPEEDS[now[0]]} GT/s PCIe", "current_link_width": now[1], "vendor": vendor,
            "max_link_speed": f"{SPEEDS[most[0]]} GT/s PCIe", "max_link_width": most[1]}


def add_device(root, name, folder, rate="100 Gb/sec (4X EDR)", state="4: ACTIVE"):
    write(root / "class/infiniband" / name, {
        "node_type": "1: CA", "fw_ver": "1.0", "ports/1/state": state, "ports/1/phys_state": "5: LinkUp",
        "ports/1/link_layer": "Ethernet", "ports/1/rate": rate,
        "ports/1/gids/0": "fe80:0000:0000:0000:0000:00ff:fe00:0001", "ports/1/gid_attrs/types/0": "RoCE v2",
        "ports/1/gid_attrs/ndevs/0": "eth0",
        "ports/1/gids/3": "0000:0000:0000:0000:0000:ffff:c000:0201", "ports/1/gid_attrs/types/3": "RoCE v2",
        "ports/1/gids/4": "0000:0000:0000:0000:0000:0000:0000:0000"})
    (root / "class/infiniband" / name / "device").symlink_to(os.path.join("../../..", folder.relative_to(root)))


class Case(harness.Case):
    def host(self, now=(4, 16), card=(4, 16), slot=(4, 16), above=(), files=None, **port):
        """One NIC in a slot (None if the copy lacks it), under the functions `above`, outermost first."""
        root = self.scratch()
        folder = root / "devices/pci0000:00"
        chain = [*above, *([function(now, slot)] if slot else []), function(now, card, "0x15b3")]
        for bus, values in enumerate(chain):
            folder /= f"0000:{bus:02x}:00.0"
            write(folder, values)
        write(folder, {"numa_node": 1})
        add_device(root, "mlx5_0", folder, **port)
        write(root, {"class/net/eth0/mtu": 9000, **(files or {})})
        return root

    def doctor(self, root, *words, **options):
        return self.json("doctor", "--sysfs", root, *words, **options)


class Pcie(Case):
    def test_a_healthy_host_has_no_findings(self):
        self.expect(self.doctor(self.host()), {
            "findings": [], "summary": "No fault was found on the host.", "devices.0.pcie.generation": 4,
            "devices.0.pcie.goodput_bps": harness.near(230e9, 0.01), "ports.0.mtu": 4096, "ports.0.rate_bps": 100e9,
            "gids.1.index": 3, "gids.1.address": "192.0.2.1", "host.name": None, "host.memlock_unlimited": None})

    def test_a_slower_slot_is_told_from_a_link_that_came_up_badly(self):
        for now, card, slot, finding, cause, severity in [
            ((1, 16), (4, 16), (4, 16), "pcie", "training", "warning"),
            ((4, 8), (4, 16), (5, 16), "pcie", "training", "warning"),
            ((2, 16), (4, 16), (3, 16), "pcie", "training", "warning"),
            ((3, 8), (4, 16), (3, 8), "pcie", "slot", "warning"),
            ((3, 4), (4, 16), (4, 4), "pcie", "slot", "warning"),
            ((3, 16), (4, 16), (3, 16), "pcie-slot", "slot", "info"),
            ((3, 8), (3, 8), (4, 16), "pcie", "card", "warning"),
            ((1, 8), (3, 8), None, "pcie", "unknown", "warning"),
            ((3, 16), (4, 16), None, "pcie", "unknown", "info"),
        ]:
            with self.subTest(now=now, card=card, slot=slot):
                result = self.doctor(self.host(now, card, slot))
                self.expect(result, {"findings.0.id": finding, "findings.0.evidence.cause": cause,
                                     "findings.0.severity": severity})
                steps = " ".join(remedy["summary"] for remedy in result["findings"][0]["remedies"])
                check = self.assertRegex if cause in ("training", "unknown") else self.assertNotRegex
                check(steps, "reseat.*another slot.*another card.*board")

    def test_a_slot_that_can_never_carry_the_port_is_given_the_least_that_can(self):
        for now, card, slot, says in [((3, 4), (4, 16), (4, 4), "wider slot, of at least Gen4 x8"),
                                      ((1, 16), (3, 16), (2, 16), "faster slot, of at least Gen3 x16"),
                                      ((3, 4), (3, 8), (3, 4), "Gen3 x8. It then gets about 57.6 Gb/s")]:
            with self.subTest(says):
                found = self.doctor(self.host(now, card, slot))["findings"][0]
                self.assertIn("can never carry", found["detail"])
                self.assertEqual(["Nothing is faulty" in found["detail"]], [now == slot])
                self.assertIn(says, found["remedies"][0]["summary"])

    def test_a_slow_link_above_a_switch_sets_the_goodput(self):
        result = self.doctor(self.host(above=[function((3, 4), (4, 16)), function((3, 4), (4, 16))]))
        self.expect(result, {"devices.0.pcie.generation": 4, "devices.0.pcie.goodput_bps": harness.near(28.8e9, 0.01),
                             "bridges.0.width": 4, "findings.0.evidence.address": "0000:01:00.0"})

    def test_a_hypervisors_bridges_are_not_believed(self):
        made_up = function((1, 1), (1, 1), "0x1b36")
        self.expect(self.doctor(self.host(slot=None, above=[made_up] * 3)), {"findings": [], "bridges": []})

    def test_the_functions_of_one_card_give_one_finding(self):
        root = self.host(now=(1, 16))
        second = (root / "class/infiniband/mlx5_0/device").resolve().with_suffix(".1")
        write(second, function((1, 16), (4, 16)))
        add_device(root, "mlx5_1", second, state="1: DOWN")
        found = [(f["id"], f["severity"]) for f in self.doctor(root)["findings"]]
        self.assertEqual(found, [("pcie", "warning"), ("port-down", "info")])


class Checks(Case):
    def test_each_fault_has_its_finding(self):
        for files, words, finding, says in [
            ({PORT + "state": "1: DOWN"}, [], "port-down", "cable"),
            ({PORT + "state": "2: INIT", PORT + "link_layer": "InfiniBand"}, [], "port-down", "subnet manager"),
            ({PORT + "gid_attrs/types/3": "IB/RoCE v1"}, [], "gid", "cannot cross a router"),
            ({"class/net/eth0/mtu": 1500}, [], "mtu", "RDMA MTU of 1024"),
            ({"class/net/eth0/mtu": 4096}, [], "mtu", "RDMA MTU of 2048"),
            ({}, ["--rate", "200G"], "port-rate", "100 Gb/s"),
            ({"devices/system/node/node0/x": 0, "devices/system/node/node1/x": 0}, [], "numa", "--membind=1"),
            ({"devices/system/cpu/cpu0/cpufreq/scaling_governor": "performance",
              "devices/system/cpu/cpu1/cpufreq/scaling_governor": "powersave"}, [], "governor", "powersave"),
        ]:
            with self.subTest(finding, files=files):
                findings = self.doctor(self.host(files=files), *words)["findings"]
                self.assertEqual([f["id"] for f in findings], [finding])
                self.assertIn(says, json.dumps(findings))

    def test_the_gid_to_use_is_roce_v2_and_routable_and_ipv4_if_there_is_one(self):
        ipv6 = {PORT + "gids/2": "2001:0db8:0000:0000:0000:0000:0000:0001", PORT + "gid_attrs/types/2": "RoCE v2"}
        for files, indexes in [(ipv6, [3]), ({**ipv6, PORT + "gid_attrs/types/3": "IB/RoCE v1"}, [2]),
                               ({PORT + "state": "1: DOWN"}, []), ({PORT + "link_layer": "InfiniBand"}, [])]:
            with self.subTest(files):
                self.assertEqual([gid["index"] for gid in self.doctor(self.host(files=files))["advised_gids"]], indexes)
        self.assertRegex(self.text("doctor", "--sysfs", self.host()), "-d mlx5_0 -i 1 -x 3 +NCCL_IB_GID_INDEX=3")

    def test_infiniband_rates_are_after_line_coding(self):
        root = self.host(rate="40 Gb/sec (4X QDR)", files={PORT + "link_layer": "InfiniBand"})
        self.expect(self.doctor(root), {"ports.0.rate_bps": 32e9, "ports.0.mtu": None, "findings": []})

    def test_what_cannot_be_read_is_unknown_and_no_alarm(self):
        for spoil in (os.remove, lambda path: path.write_text(""), lambda path: path.write_bytes(b"Unknown\xff\0\n"),
                      lambda path: (os.remove(path), os.mkfifo(path))):
            root = self.host()
            for path in [path for path in root.rglob("*") if path.is_file()]:
                spoil(path)
            result = self.doctor(root)
            self.expect(result, {"findings": [], "devices.0.pcie.generation": None, "ports.0.state": None,
                                 "ports.0.rate_bps": None, "gids": []})
            self.assertIn("little was checked", result["summary"])

    def test_a_host_with_no_device_is_a_finding(self):
        root = self.scratch()
        (root / "class").mkdir()
        self.expect(self.doctor(root), {"devices": []}, has=["no-device"])
        self.text("doctor", "--sysfs", root, "--fail-on", "no-device", status=3)

    def test_bad_requests_are_refused(self):
        root = self.host()
        self.refused("doctor", "--sysfs", root / "none", status=1, says="No such file")
        self.refused("doctor", "--sysfs", root / "class", status=1, says="not a copy of sysfs")
        self.refused("doctor", "--sysfs", root, "-d", "mlx5_9", status=1, says="no RDMA device mlx5_9")
        self.refused("doctor", "--sysfs", root, "-i", "2", status=1, says="no RDMA port 2")
        self.refused("doctor", "--sysfs", root, "127.0.0.1", status=2, says="no routes")
        self.refused("doctor", "--time", "1", status=2, says="--watch")


class Watch(Case):
    def watch(self, **rises):
        """Moves counters once the watch has begun, and then interrupts it."""
        folder = PORT + "hw_counters/"
        root = self.host(files={folder + name: 1000 for name in [*rises, "out_of_buffer", "packet_seq_err"]})
        with subprocess.Popen([harness.PROGRAM, "doctor", "--sysfs", root, "--watch", "--interval", "20ms", "--json"],
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=harness.environment()) as doctor:
            self.assertIn(b"Watching", doctor.stderr.readline())
            write(root, {folder + name: 1000 + rise for name, rise in rises.items()})
            doctor.send_signal(signal.SIGINT)
            return harness.validate(json.loads(doctor.communicate(timeout=60)[0]))

    def test_each_counter_that_moves_is_explained(self):
        result = self.watch(packet_seq_err=5, local_ack_timeout_err=2, new_counter=1)
        self.assertEqual({row["name"]: (row["rise"], bool(row["meaning"])) for row in result["watch"]["counters"]},
                         {"packet_seq_err": (5, True), "local_ack_timeout_err": (2, True), "new_counter": (1, False)})
        self.expect(result, {"findings.0.evidence.packet_seq_err": 5}, has=["loss"], lacks=["resends"])

    def test_resends_and_rnr_naks_are_not_called_loss(self):
        self.expect(self.watch(roce_adp_retrans=9), has=["resends"], lacks=["loss"])
        self.expect(self.watch(rnr_nak_retry_err=3, packet_seq_err=3), has=["receiver-not-ready"], lacks=["loss"])

    def test_traffic_and_a_reset_counter_are_no_fault(self):
        self.expect(self.watch(rx_write_requests=9, packet_seq_err=-1000), {"findings": []})


class Compare(Case):
    def test_nothing_differs_from_itself(self):
        root, saved = self.host(), self.scratch() / "good.json"
        self.text("doctor", "--sysfs", root, "--save", saved)
        self.expect(self.doctor(root, "--compare", saved), {"changes": [], "findings": []})

    def test_a_snapshot_of_version_0_1_shows_what_changed(self):
        root = self.host(now=(3, 16), files={"class/infiniband/mlx5_0/fw_ver": "2.0", PORT + "gids/3": ""})
        result = self.doctor(root, "--compare", DATA / "snapshot-0.1.json")
        self.assertEqual([tuple(change.values()) for change in result["changes"]], [
            ("mlx5_0", "PCIe generation", "4", "3", True), ("mlx5_0", "PCIe goodput", "230 Gb/s", "115 Gb/s", True),
            ("mlx5_0", "firmware", "1.0", "2.0", False), ("mlx5_0/1 GID 3", "presence", "present", "absent", True)])
        self.expect(result, {"findings.0.id": "changed", "findings.0.severity": "warning"})

    def test_a_device_that_is_gone_is_one_change(self):
        root = self.scratch()
        (root / "class").mkdir()
        changes = self.doctor(root, "--compare", DATA / "snapshot-0.1.json")["changes"]
        self.assertEqual([(change["subject"], change["now"]) for change in changes], [("mlx5_0", "absent")])

    def test_a_foreign_file_is_refused(self):
        self.refused("doctor", "--compare", DATA / "mlxreg.txt", status=1, says="mlxreg.txt")


class Firmware(Case):
    TEXT = (DATA / "mlxconfig.txt").read_text()

    def read(self, text, *words):
        return self.doctor(self.host(), "--mlxconfig", "-", *words,
                           stdin=text if isinstance(text, bytes) else text.encode())

    def windows(self, text):
        return [(row["default"], row["running"], row["next_boot"]) for row in self.read(text)["firmware"]
                if row["setting"] == "LOG_TX_PSN_WINDOW"]

    def test_the_running_window_is_judged_and_not_the_next_boots(self):
        result = self.read(self.TEXT, "--rate", "40G", "--rtt", "5ms", "--mtu", "1024")
        self.expect(result, has=["firmware-pending", "nic-window"])
        self.assertEqual(harness.finding(result, "firmware-window")["evidence"]["window_packets"], 512)
        # 25 MB in flight is about 22,600 packets, which takes 2^15.
        self.assertIn("mlxconfig -d /dev/mst/mt41692_pciconf0 set LOG_TX_PSN_WINDOW=15", json.dumps(result))

    def test_a_window_that_covers_the_path_is_no_limit(self):
        self.expect(self.read(self.TEXT, "--rate", "10G", "--rtt", "100us"), lacks=["nic-window", "send-queue"])

    def test_an_unknown_window_is_not_judged(self):
        for text in ("Configurations:   Next Boot\n   LOG_TX_PSN_WINDOW   9\n", "LOG_TX_PSN_WINDOW 0 0 0",
                     "LOG_TX_PSN_WINDOW 9 63 63", "Configurations: Default Current Next Boot\n"):
            self.expect(self.read(text, "--rtt", "5ms"), has=["firmware-unknown"], lacks=["nic-window"])

    def test_every_pasted_form_reads_the_same(self):
        for text in (self.TEXT.replace("\n", "\r\n").encode("utf-16"), self.TEXT.replace(" ", "\u00a0"),
                     self.TEXT.replace("\n", "\n> > "), f"```\n$ mlxconfig -e q\n{self.TEXT}```",
                     self.TEXT.replace("\n", "\nnode1: "), self.TEXT.replace("\n", "\n[1,0]<stdout>:"),
                     "*RO LOG_TX_PSN_WINDOW\t0x9\tNINE(9)TWELVE(12)"):
            self.assertEqual(self.windows(text), [(9, 9, 12)])

    def test_several_devices_stay_apart(self):
        for text in (self.TEXT + self.TEXT.replace("12", "13"), "LOG_TX_PSN_WINDOW 9 9 12\nLOG_TX_PSN_WINDOW 9 9 13"):
            self.assertEqual(self.windows(text), [(9, 9, 12), (9, 9, 13)])

    def test_mlxreg_shows_the_adaptive_timer(self):
        text = (DATA / "mlxreg.txt").read_text()
        self.expect(self.read(text, "--rtt", "30ms"), {"firmware.0.running": 1}, has=["adaptive-timer"])
        self.expect(self.read(text, "--rtt", "10us"), {"findings": []})

    def test_perftest_is_not_given_the_path_that_mlxconfig_knows_the_device_by(self):
        lines = self.read(self.TEXT, "--rate", "40G", "--rtt", "5ms")["findings"][0]["remedies"][0]["lines"]
        self.assertRegex(lines[1], "^ib_write_bw (?!.*-d )")
        self.assertRegex(lines[2], "^# add -d and -x")

    def test_congestion_settings_are_held_against_the_round_trip(self):
        def advice(rows, rtt):
            findings = self.read("".join(f"{name} {value} {value} {value}\n" for name, value in rows.items()),
                                 "--rtt", rtt)["findings"]
            return [f["remedies"][0]["lines"][0] for f in findings if f["id"] == "firmware-congestion"]
        defaults = {"RPG_TIME_RESET_P1": 300, "RPG_MIN_DEC_FAC_P1": 50, "CLAMP_TGT_RATE_P1": "False(0)"}
        # These are the values that filled 50 to 400 km of fibre, and 7000 the one that filled 500 km.
        tuned = {"RPG_TIME_RESET_P2": 5000, "RPG_MIN_DEC_FAC_P2": 95, "CLAMP_TGT_RATE_P2": "True(1)"}
        setting = "sudo mlxconfig -d DEVICE set "
        self.assertEqual(advice({**defaults, **tuned}, "2ms"),
                         [setting + "RPG_TIME_RESET_P1=5000 RPG_MIN_DEC_FAC_P1=95 CLAMP_TGT_RATE_P1=1"])
        self.assertEqual(advice(tuned, "5.179ms"), [setting + "RPG_TIME_RESET_P2=7000"])
        self.assertEqual(advice(defaults, "10us"), [])
        self.assertEqual(advice({**defaults, "ROCE_CC_PRIO_MASK_P1": 0}, "2ms"), [])
        result = self.read((DATA / "mlxreg.txt").read_text(), "--rtt", "2ms")
        self.assertIn("--set roce_slow_restart_en=0", json.dumps(harness.finding(result, "firmware-congestion")))

    def test_what_cannot_be_read_is_refused(self):
        for text, says in [("", "not the output of mlxconfig"), ("hello", "not the output of mlxconfig"),
                           (self.TEXT.replace("9               12", "9"), "line 16.*should have 3 values"),
                           ("LOG_TX_PSN_WINDOW 9 nine 9", "line 1.*nine"),
                           ("Configurations:  Next Boot  New\n", "mlxconfig set"), ("Device #1:\n" * 65, "64 devices")]:
            self.refused("doctor", "--mlxconfig", "-", stdin=text.encode(), status=1, says=says)


if __name__ == "__main__":
    unittest.main()

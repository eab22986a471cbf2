"""The simulated link through `bw`: its labels, its errors, and its captures as tshark reads them."""
import json
import struct
import subprocess
import unittest
import zlib

import harness

TROUBLED = "sim:rate=1G,rtt=1ms,mtu=1024,loss=1%,marks=2%,rnr=5%,tap=middle"


def frames(path):
    data = path.read_bytes()
    at = 24
    while at < len(data):
        kept = struct.unpack_from("=I", data, at + 8)[0]
        yield data[at + 16:at + 16 + kept]
        at += 16 + kept


def icrc(frame):
    """Of RoCEv2 over IPv4: the TOS, the TTL, both checksums and one byte of the BTH read as ones."""
    packet = bytearray(frame[14:-4])
    for at in (1, 8, 10, 11, 26, 27, 32):
        packet[at] = 0xFF
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + packet))


def tshark(path, *fields):
    words = [word for field in fields for word in ("-e", field)]
    done = subprocess.run(["tshark", "-r", path, "-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE",
                           "-T", "fields", *words], capture_output=True, text=True, check=True)
    return [line.split("\t") for line in done.stdout.splitlines()]


class Simulator(harness.Case):
    def capture(self, host, *options):
        path = self.scratch() / "sim.pcap"
        self.text("bw", host, "-s", "3001", "-t", "8", "-n", "100", *options, "--capture", path)
        return path

    def test_every_output_says_that_it_is_simulated(self):
        run = ("bw", "sim:rate=1G,rtt=1ms", "-D", "50ms")
        page = self.scratch() / "run.html"
        for form in ([], ["--csv"], ["--prometheus"]):
            self.assertRegex(self.text(*run, *form, "--html", page), "(?i)simulated")
        self.assertIn("Simulated", page.read_text())
        self.assertTrue(self.json(*run)["simulated"])

    def test_a_run_repeats_until_its_seed_changes(self):
        def rate(seed):
            return json.loads(self.text("bw", f"{TROUBLED},seed={seed}", "-D", "200ms", "--json"))["goodput_bps"]
        self.assertEqual(rate(1), rate(1))
        self.assertNotEqual(rate(1), rate(2))

    def test_a_bad_path_is_wrong_usage(self):
        self.refused("bw", "sim:rate=40G,rtt=5", status=2, says=r"(?s)rtt: '5' needs a unit.*5ms")

    def test_the_probes_do_not_wait_out_an_outage(self):
        self.expect(self.json("bw", "sim:rate=1G,rtt=5ms,outage=100s", status=1), {"limit": "unreachable"})

    def test_more_than_memory_holds_is_refused(self):
        self.refused("bw", "sim:rate=1G,rtt=1ms", "-q", "16384", "-t", "1048576", status=1, says="--qps or --depth")

    def test_tshark_decodes_each_framing_and_operation_cleanly(self):
        for framing, op, snap in [("roce2", "send", "128"), ("roce2-vlan", "read", "8K"), ("roce2-ipv6", "write", "8K"),
                                  ("roce1", "send", "8K"), ("infiniband", "write", "128"),
                                  ("infiniband-grh", "read", "8K")]:
            with self.subTest(framing):
                pause = "" if "infiniband" in framing else ",pause=10%"
                path = self.capture(f"{TROUBLED},framing={framing},snap={snap}{pause}", "--op", op)
                rows = tshark(path, "infiniband.bth.opcode", "macc.opcode", "_ws.expert", "_ws.malformed")
                self.assertGreater(len(rows), 300)
                self.assertEqual([row for row in rows if not any(row[:2]) or any(row[2:])], [])

    def test_the_icrc_is_the_one_that_a_real_device_computes(self):
        real = self.scratch() / "real.pcap"
        real.write_bytes(zlib.decompress((harness.DATA / "captures" / "window-129.pcap.gz").read_bytes(), 31))
        simulated = self.capture("sim:rate=1G,rtt=1ms,mtu=1024,marks=10%,tap=server,snap=8K")
        for path in (real, simulated):
            whole = [frame for frame in frames(path) if len(frame) == 14 + int.from_bytes(frame[16:18], "big")]
            self.assertGreater(len(whole), 10)
            self.assertEqual([frame[-4:] for frame in whole], [icrc(frame) for frame in whole])

    def test_a_tap_sees_the_acks_sooner_as_it_moves_away(self):
        for tap, wait_s in [("client", 0.010), ("25%", 0.0075), ("server", 0)]:
            path = self.capture(f"sim:rate=100G,rtt=10ms,tap={tap}")
            rows = tshark(path, "frame.time_relative", "infiniband.bth.opcode")
            first = {opcode: float(time) for time, opcode in reversed(rows)}
            self.assertAlmostEqual(first["17"] - first["10"], wait_s, delta=1e-5)


if __name__ == "__main__":
    unittest.main()

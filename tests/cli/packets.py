"""Builds RoCEv2 captures packet by packet, and takes real ones apart, for the tests of analyze."""
import gzip
import pathlib
import struct
import subprocess

import harness

US, MS = 1000, 1000000
WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_ONLY, ACK, UC, CNP = 0x06, 0x07, 0x08, 0x0A, 0x11, 0x20, 0x81
MTU = 1024
PACKET_BITS = 8 * (MTU + 82)
ODD_MAKER = pathlib.Path(harness.PROGRAM).parent / "tests" / "make-odd-capture"


def roce(time_ns, opcode, psn, qp=0x10, back=False, asks=False, extension=b"", payload=0):
    """A packet as a tap at the sender sees it: (time, length, the bytes that were kept)."""
    hosts = [bytes([192, 0, 2, 1]), bytes([198, 51, 100, 1])]
    udp_bytes = 8 + 12 + len(extension) + payload + 4
    frame = (bytes(12) + b"\x08\x00" + struct.pack(">BBHIBBH", 0x45, 0, 20 + udp_bytes, 0x4000, 64 - back, 17, 0) +
             hosts[back] + hosts[not back] + struct.pack(">HHHH", 0xC000, 4791, udp_bytes, 0) +
             struct.pack(">BBHII", opcode, 0, 0xFFFF, qp + 0x8000 * back, asks << 31 | psn % 2**24) + extension)
    return int(time_ns), 34 + udp_bytes, frame


def answer(time_ns, psn, syndrome=0x1F, qp=0x10):
    return roce(time_ns, ACK, psn, qp, back=True, extension=bytes([syndrome, 0, 0, 0]))


def pause(time_ns, quanta):
    frame = bytes.fromhex("0180c2000001 020000000001 8808 0101 0008") + struct.pack(">8H", 0, 0, 0, quanta, 0, 0, 0, 0)
    return int(time_ns), 60, frame


def writes(count, rtt_ns, window=lambda i: 2**23, message=1000, leaves=lambda i, at: at, rate_bps=10e9, qp=0x10, psn=0):
    """One QP that asks for an ACK on every 16th packet. `leaves` may put off packet i, which is ready `at` a time."""
    packets, acked_at, at = [], [], 0
    for i in range(count):
        at = leaves(i, max(at + PACKET_BITS * 1e9 / rate_bps, acked_at[i - window(i)] if i >= window(i) else 0))
        first, last = i % message == 0, i % message == message - 1
        opcode = WRITE_ONLY if first and last else WRITE_FIRST if first else WRITE_LAST if last else WRITE_MIDDLE
        asks = last or i % message % 16 == 15
        reth = struct.pack(">QII", 0, 0, message * MTU) if first else b""
        packets.append(roce(at, opcode, psn + i, qp, asks=asks, extension=reth, payload=MTU))
        if asks:
            packets.append(answer(at + rtt_ns, psn + i, qp=qp))
            acked_at += [at + rtt_ns + 100] * (i + 1 - len(acked_at))
    return packets


def is_answer(packet):
    return packet[2][42:43] == bytes([ACK])


def pcap(packets):
    records = (struct.pack("<IIII", 1700000000 + t // 10**9, t % 10**9, len(frame), length) + frame
               for t, length, frame in sorted(packets, key=lambda packet: packet[0]))
    return struct.pack("<IHHIIII", 0xA1B23C4D, 2, 4, 0, 0, 256, 1) + b"".join(records)


def load(path):
    """The packets of a little-endian pcap.gz with nanosecond times."""
    raw, at, packets = gzip.decompress(path.read_bytes()), 24, []
    while at < len(raw):
        seconds, ns, kept, length = struct.unpack_from("<IIII", raw, at)
        packets.append((seconds % 10**6 * 10**9 + ns, length, raw[at + 16:at + 16 + kept]))
        at += 16 + kept
    return packets


def odd_shapes():
    return subprocess.check_output([ODD_MAKER, "--list"], text=True).split()


def odd_capture(shape, count, folder):
    with open(folder / "odd.pcap", "wb") as out:
        subprocess.run([ODD_MAKER, shape, str(count)], stdout=out, check=True)
    return folder / "odd.pcap"

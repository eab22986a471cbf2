#!/usr/bin/python3
"""Writes a little-endian Ethernet pcap of RoCEv2 over IPv4 again, in another form that people really bring.

    reshape.py FORM[,FORM...] INPUT[.gz] OUTPUT

Forms that change packets come first; at most one form that changes the file comes last.
A form that gives several files numbers them: OUTPUT0, OUTPUT1 and so on.
"""
import gzip
import pathlib
import random
import struct
import subprocess
import sys
import typing

SECOND = 10**9
IP_AT, UDP_AT, BTH_AT, PSN_AT = 14, 34, 42, 51
ACKNOWLEDGE = 0x11
ETHERNET, RAW_IP, SLL, ERF, INFINIBAND, SLL2 = 1, 101, 113, 197, 247, 276


class Packet(typing.NamedTuple):
    ns: int
    length: int  # on the wire
    frame: bytes  # as much as was captured

    @property
    def is_roce(self):
        return self.frame[12:14] == b"\x08\x00" and self.frame[23] == 17 and self.frame[36:38] == b"\x12\xb7"

    @property
    def is_ack(self):
        return self.is_roce and self.frame[BTH_AT] == ACKNOWLEDGE

    @property
    def psn(self):
        return int.from_bytes(self.frame[PSN_AT:PSN_AT + 3], "big")

    def splice(self, start, end, new):
        """Puts `new` in the place of frame[start:end]."""
        return Packet(self.ns, self.length + len(new) - (end - start), self.frame[:start] + new + self.frame[end:])


def load(path):
    raw = pathlib.Path(path).read_bytes()
    raw = gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw
    tick = 1 if raw[:4] == b"\x4d\x3c\xb2\xa1" else 1000
    packets, at = [], 24
    while at < len(raw):
        seconds, fraction, kept, length = struct.unpack_from("<IIII", raw, at)
        packets.append(Packet(seconds * SECOND + fraction * tick, length, raw[at + 16:at + 16 + kept]))
        at += 16 + kept
    return packets


def each(change):
    return lambda packets: [change(p) for p in packets]


def each_roce(change):
    return each(lambda p: change(p) if p.is_roce else p)


def tunnel(protocol, header):
    """`header` makes what lies between the outer IP header and the frame, from the frame's length."""
    def wrap(p):
        inner = header(p.length)
        ip = struct.pack(">BBHIBBH", 0x45, 0, 20 + len(inner) + p.length, 0x4000, 64, protocol, 0)
        return p.splice(0, 0, p.frame[:12] + b"\x08\x00" + ip + bytes([203, 0, 113, 1, 203, 0, 113, 2]) + inner)
    return each(wrap)


def gre(words):
    return tunnel(47, lambda _: bytes.fromhex(words))


def overlay(port, words):
    return tunnel(17, lambda length: struct.pack(">HHHH", 50000, port, 16 + length, 0) + bytes.fromhex(words))


def ipv6_header(p, prefix, next_header, payload_at):
    """Or a GRH. Each address is `prefix` and then the IPv4 address."""
    addresses = b"".join(bytes.fromhex(prefix) + p.frame[at:at + 4] for at in (26, 30))
    return struct.pack(">IHBB", 6 << 28 | p.frame[15] << 20, p.length - payload_at, next_header, 64) + addresses


def to_ipv6(p):
    return p.splice(12, UDP_AT, b"\x86\xdd" + ipv6_header(p, "20010db8" + "00" * 8, 17, UDP_AT))


def to_roce1(p):
    return p.splice(12, BTH_AT, b"\x89\x15" + ipv6_header(p, "00" * 10 + "ffff", 0x1B, BTH_AT))


def to_infiniband(p):
    """Each LID is the first half of the IPv4 address."""
    words = struct.pack(">H", (8 + p.length - BTH_AT) // 4)
    return p.splice(0, BTH_AT, b"\x00\x02" + p.frame[30:32] + words + p.frame[26:28])


def to_erf(p):
    """The pcap file around it will keep only microseconds."""
    p = to_infiniband(p)
    header = struct.pack("<Q", (p.ns << 32) // SECOND) + struct.pack(">BBHHH", 21, 4, 16 + len(p.frame), 0, p.length)
    return p.splice(0, 0, header)


def to_sll(p):
    return p.splice(0, 12, struct.pack(">HHH8s", 0 if p.is_ack else 4, 1, 6, p.frame[6:12]))


def to_sll2(p, ifindex=2):
    header = struct.pack(">2sHIHBB8s", p.frame[12:14], 0, ifindex, 1, 0 if p.is_ack else 4, 6, p.frame[6:12])
    return p.splice(0, IP_AT, header)


def psn_wrap(packets):
    psns = [p.psn for p in packets if p.is_roce]
    shift = 2**24 - psns[len(psns) // 2]
    return each_roce(lambda p: p.splice(PSN_AT, PSN_AT + 3, ((p.psn + shift) % 2**24).to_bytes(3, "big")))(packets)


def capture_drops(packets):
    dice = random.Random(1)
    return [p for p in packets if dice.random() > 0.1]


def wild_stamps(packets):
    wild = {0: 0, 700: 0, 1500: packets[0].ns + 3600 * SECOND, len(packets) - 1: (2**32 - 1) * SECOND}
    return [p._replace(ns=wild.get(n, p.ns)) for n, p in enumerate(packets)]


def clock_set_back(packets):
    """By an hour, half-way through; the start moves on, since a guest's clock may begin in 1970."""
    return [p._replace(ns=p.ns + (3600 * SECOND if n < len(packets) // 2 else 0)) for n, p in enumerate(packets)]


def damaged_extras(packets):
    """After every hundredth packet comes a copy whose IP length is less than its header."""
    return [q for n, p in enumerate(packets) for q in ([p] if n % 100 else [p, p.splice(16, 18, b"\x00\x08")])]


def pcap(packets, order="<", link=ETHERNET, tick=1):
    header = struct.pack(order + "IHHIIII", 0xA1B23C4D if tick == 1 else 0xA1B2C3D4, 2, 4, 0, 0, 262144, link)
    return header + b"".join(struct.pack(order + "IIII", ns // SECOND, ns % SECOND // tick, len(frame), length) + frame
                             for ns, length, frame in packets)


def pcap_on(link, change, **options):
    return lambda packets: pcap([change(p) for p in packets if p.is_roce], link=link, **options)


def pcapng(packets, order="<"):
    """Data on an Ethernet interface in nanoseconds and ACKs on a raw IP one in microseconds, as after mergecap."""
    def block(kind, layout, *values, data=b""):
        body = struct.pack(order + layout, *values) + data + bytes(-len(data) % 4)
        return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)

    blocks = [block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1),
              block(1, "HHIHHB3xI", ETHERNET, 0, 256, 9, 1, 9, 0), block(1, "HHI", RAW_IP, 0, 512)]
    for p in packets:
        interface, ticks, p = (1, p.ns // 1000, p.splice(0, IP_AT, b"")) if p.is_ack else (0, p.ns, p)
        blocks.append(block(6, "5I", interface, ticks >> 32, ticks & 0xFFFFFFFF, len(p.frame), p.length, data=p.frame))
    return b"".join(blocks)


def zstd(data):
    return subprocess.run(["zstd", "-qc"], input=data, stdout=subprocess.PIPE, check=True).stdout


def pieces(packets, size=400):
    return [packets[at:at + size] for at in range(0, len(packets), size)]


def pcapng_in_bursts(packets):
    """As Wireshark writes from two interfaces: a quarter of a second of one, then of the other."""
    return pcapng(sorted(packets, key=lambda p: (p.ns // (SECOND // 4), p.is_ack)))


def two_interfaces(packets):
    """As tcpdump -i any sees a packet on a bond and on its port."""
    return pcap([to_sll2(p._replace(ns=p.ns + 300 * n), 2 + n) for p in packets for n in (0, 1)], link=SLL2)


PACKET_FORMS = {
    "vlan": each(lambda p: p.splice(12, 12, bytes.fromhex("8100 6064"))),
    "qinq": each(lambda p: p.splice(12, 12, bytes.fromhex("88a8 000a 8100 6064"))),
    "mpls": each_roce(lambda p: p.splice(12, 14, bytes.fromhex("8847 003e8140"))),
    "pseudowire": each(lambda p: p.splice(0, 0, p.frame[:12] + bytes.fromhex("8847 003e8140 00000000"))),
    "vxlan": overlay(4789, "08000000 00002a00"),
    "geneve": overlay(6081, "0000 6558 00002a00"),
    "gre": gre("2000 6558 0000002a"),
    "erspan1": gre("0000 88be"),
    "erspan2": gre("1000 88be 00000000 1000 0001 00000000"),
    "erspan3": gre("1000 22eb 00000000 2000 0001 00000000 00000000"),
    "ipv6": each_roce(to_ipv6),
    "roce1": each_roce(to_roce1),
    "headers-only": each(lambda p: p._replace(frame=p.frame[:BTH_AT + 16])),
    "mirror-cuts": each(lambda p: Packet(p.ns, min(p.length, 80), p.frame[:80])),
    "psn-wrap": psn_wrap,
    "late-start": lambda packets: packets[len(packets) // 4:],
    "data-only": lambda packets: [p for p in packets if not p.is_ack],
    "capture-drops": capture_drops,
    "mirrored-twice": lambda packets: sorted(packets + [p._replace(ns=p.ns + 700) for p in packets],
                                             key=lambda p: p.ns),
    "wild-stamps": wild_stamps,
    "clock-set-back": clock_set_back,
    "damaged-extras": damaged_extras,
}

# Each gives one file's bytes, or a list of them.
FILE_FORMS = {
    "pcap": pcap,
    "microseconds": lambda packets: pcap(packets, tick=1000),
    "big-endian": lambda packets: pcap(packets, order=">"),
    "raw-ip": pcap_on(RAW_IP, lambda p: p.splice(0, IP_AT, b"")),
    "sll": pcap_on(SLL, to_sll),
    "sll2": pcap_on(SLL2, to_sll2),
    "two-interfaces": two_interfaces,
    "infiniband": pcap_on(INFINIBAND, to_infiniband),
    "erf": pcap_on(ERF, to_erf, tick=1000),
    "pcapng-two-links": pcapng,
    "pcapng-in-bursts": pcapng_in_bursts,
    "pcapng-sections": lambda packets: b"".join(pcapng(part, "<>"[n % 2]) for n, part in enumerate(pieces(packets))),
    "gzip": lambda packets: gzip.compress(pcap(packets), 1),
    "zstd": lambda packets: zstd(pcap(packets)),
    "joined-with-cat": lambda packets: b"".join(gzip.compress(pcap(part), 1) for part in pieces(packets)),
    "rotated": lambda packets: [pcap(part) for part in reversed(pieces(packets))],
    "file-per-direction": lambda packets: [pcap([p for p in packets if p.is_ack == side]) for side in (True, False)],
    "cut-short": lambda packets: pcap(packets)[:-37],
    "gzip-cut-short": lambda packets: gzip.compress(pcap(packets), 1)[:-37],
}


def reshape(forms, packets, target):
    """Returns the paths that it wrote."""
    write = pcap
    for form in forms:
        if form in FILE_FORMS:
            write = FILE_FORMS[form]
        else:
            packets = PACKET_FORMS[form](packets)
    content = write(packets)
    files = {target: content} if isinstance(content, bytes) else {f"{target}{n}": c for n, c in enumerate(content)}
    for path, data in files.items():
        pathlib.Path(path).write_bytes(data)
    return list(files)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__ + "\nForms: " + ", ".join([*PACKET_FORMS, *FILE_FORMS]))
    reshape(sys.argv[1].split(","), load(sys.argv[2]), sys.argv[3])

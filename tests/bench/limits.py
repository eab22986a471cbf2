"""How time and memory grow towards each input limit, from a tenth of the size to all of it: limits.py BUILD_FOLDER"""
import concurrent.futures
import json
import pathlib
import socket
import struct
import subprocess
import sys
import tempfile
import time

import _timing as timing

DATA = pathlib.Path(__file__).resolve().parents[1] / "data"
PACKETS = 1_000_000
TEXT_BYTES = 64 << 20

# Ten times the input may cost this many times as much: caches hold less of it, and sorting adds a logarithm.
GROWTH_MOST = 20
# A time below this is mostly the program's start, and the tick of the clock.
FLOOR_SECONDS = 0.01


def write_text(path, head, piece, size_bytes):
    """`head`, then piece(0), piece(1) and so on, as many as fit. It is never all in this script's memory."""
    with open(path, "w") as out:
        left, index = size_bytes - out.write(head), 0
        while len(text := piece(index)) <= left:
            left, index = left - out.write(text), index + 1
    return path


def captures(build, path):
    maker = build / "tests" / "make-odd-capture"
    for shape in subprocess.check_output([maker, "--list"], text=True).split():
        def words(share, shape=shape):
            return ["analyze", timing.run([maker, shape, str(int(PACKETS * share))], path).output]
        yield f"{PACKETS:,} packets: {shape}", words


def texts(path):
    run = (DATA / "perftest" / "write-bw.txt").read_text()
    table = run[:run.index("\n", run.index("#bytes")) + 1]
    query = (DATA / "doctor" / "mlxconfig.txt").read_text()
    doctor = ["doctor", "--sysfs", path.parent / "sysfs", "--mlxconfig"]
    (path.parent / "sysfs" / "class" / "infiniband").mkdir(parents=True)
    for name, command, head, piece in [
        ("perftest: runs", ["explain"], "", lambda i: run),
        ("perftest: rows", ["explain"], table, lambda i: f" {i + 1} 5000 90.00 89.00 0.001\n"),
        ("perftest: one line", ["explain"], run, lambda i: "BW_average: 1.5, " * 1000),
        ("mlxconfig: settings", doctor, query, lambda i: f"         SETTING_{i}      0      1      1\n"),
    ]:
        def words(share, command=command, head=head, piece=piece):
            return [*command, write_text(path, head, piece, int(TEXT_BYTES * share))]
        yield f"64 MiB of {name}", words


def options():
    def sweep(share):
        sizes = ",".join(str(1024 * (i + 1)) for i in range(int(100 * share)))
        return ["sweep", "sim:rate=10G,rtt=10us", "-n", "5", "-s", sizes, "-t", ",".join(map(str, range(1, 101)))]

    yield "10,000 points in a sweep", sweep
    yield "16,384 QPs", lambda share: ["bw", "sim:rate=400G,rtt=1ms,window=16", "-n", "10", "-q", int(16384 * share)]
    yield "10 Tb/s, measured", lambda share: ["bw", f"sim:rate={10 * share:g}T,rtt=100us", "-s", "1M"]
    yield "10 s, measured", lambda share: ["bw", f"sim:rate=1G,rtt={10 * share:g}s,window=512"]
    yield "2 GiB messages, measured", lambda share: ["bw", "sim:rate=400G,rtt=1ms", "-n", "5", "-s", int(2**31 * share)]
    yield "10 Tb/s, 10 s and 2 GiB, predicted", lambda share: [
        "bdp", "--rate", f"{10 * share:g}T", "--rtt", f"{10 * share:g}s", "-s", int(2**31 * share), "--window", 512]


def send_message(port, size_bytes):
    """Is admitted, and sends a message of nearly this size that is all keys. The server parses it, and refuses it."""
    for _ in range(1000):
        try:
            connection = socket.create_connection(("127.0.0.1", port), timeout=60)
            break
        except ConnectionRefusedError:
            time.sleep(0.01)
    large = {"type": "large"} | {f"{i:06}": 0 for i in range(size_bytes // len('"000000": 0, ') - 2)}
    with connection:
        for message in {"type": "hello", "protocol": 1}, large:
            body = json.dumps(message).encode()
            connection.sendall(struct.pack(">I", len(body)) + body)
        assert b"out of place" in connection.makefile("rb").read()


def serve(program, output, share):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        client = pool.submit(send_message, port, int(share * (1 << 20)))
        server = [program, "serve", "--once", "--bind", "127.0.0.1", "--allow", "127.0.0.1", "-p", str(port)]
        run = timing.run(["timeout", "60", *server], output, status=1)
        client.result()
    return run


def show(label, tenth, whole):
    seconds = max(whole.cpu_seconds, FLOOR_SECONDS) / max(tenth.cpu_seconds, FLOOR_SECONDS)
    memory = whole.peak_mib / tenth.peak_mib
    print(f"| {label} | {whole.cpu_seconds:.2f} | {seconds:.1f}x | {whole.peak_mib:.0f} | {memory:.1f}x "
          f"| {'linear' if max(seconds, memory) <= GROWTH_MOST else 'MISSED'} |", flush=True)


def main(build):
    with tempfile.TemporaryDirectory() as name:
        program, given, output = build / "longhaul", pathlib.Path(name) / "input", pathlib.Path(name) / "output"

        def cost(words):
            """The best of as many runs as start within a second."""
            runs = []
            while sum(run.seconds for run in runs) < 1:
                runs.append(timing.run([program, *map(str, words), "--json"], output))
            return min(runs, key=lambda run: run.cpu_seconds)

        print("| Input | Seconds of CPU | Over a tenth's | Peak MiB | Over a tenth's | |")
        for label, words in [*captures(build, given), *texts(given), *options()]:
            show(label, cost(words(0.1)), cost(words(1)))
        show("A control message of 1 MiB", serve(program, output, 0.1), serve(program, output, 1))


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]).resolve())

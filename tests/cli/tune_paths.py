"""Seeded random paths for tune, and what it must reach on each. The arithmetic here is independent of the model."""
import dataclasses
import math
import random
import shlex
import statistics

OVERHEAD_BYTES = 82  # RoCEv2 over IPv4
MOST_QPS = 16384
MOST_SIZE_BYTES = 8 << 20
MOST_READS = 128
MOST_TRIALS = 10


@dataclasses.dataclass
class Path:
    rate_bps: float
    rtt_s: float
    mtu: int
    window: int = 0
    ack_every: int = 16
    max_requests: int = 0
    port_bps: float = 0
    queue_bytes: int = 0
    loss: float = 0
    op: str = "write"

    def words(self):
        keys = {"rate": f"{self.rate_bps:.0f}", "rtt": f"{self.rtt_s * 1e6:.0f}us", "mtu": self.mtu,
                "window": self.window, "ack-every": self.ack_every, "max-requests": self.max_requests,
                "port": round(self.port_bps), "queue": self.queue_bytes, "loss": self.loss and f"{self.loss:.9f}"}
        return ["tune", "sim:" + ",".join(f"{key}={value}" for key, value in keys.items() if value), "--op", self.op]

    def line_bps(self):
        return self.rate_bps * self.mtu / (self.mtu + OVERHEAD_BYTES)

    def bdp_packets(self):
        return self.line_bps() * self.rtt_s / 8 / self.mtu

    def qp_packets(self):
        """What one QP can have in flight at the very best."""
        messages = min(self.max_requests or math.inf, MOST_READS if self.op == "read" else math.inf)
        return min(self.window or math.inf, messages * MOST_SIZE_BYTES / self.mtu)

    def fewest_qps(self):
        return max(math.ceil(0.95 * self.bdp_packets() / self.qp_packets()), 1)


def between(draw, low, high):
    return math.exp(draw.uniform(math.log(low), math.log(high)))


def random_path(seed, most_bps=400e9, most_rtt_s=0.3):
    draw = random.Random(seed)
    path = Path(round(between(draw, 1e9, most_bps), -8), round(between(draw, 20e-6, most_rtt_s), 6),
                draw.choice([1024, 2048, 4096]), op=draw.choice(["write", "write", "write", "read", "send"]))
    if draw.random() < 0.75:
        path.window = draw.choice([128, 129, 512, 1024, 4096, round(between(draw, 40, 20000))])
        path.ack_every = draw.choice([1, 16, 16, 66, 256])
    if draw.random() < 0.3:
        path.max_requests = draw.choice([64, 128, 128, 256])
    if draw.random() < 0.4:
        path.port_bps = path.rate_bps * draw.choice([1.25, 2.5, 4, 10])
        if draw.random() < 0.5:
            path.queue_bytes = max(round(path.rate_bps * path.rtt_s / 8 * draw.choice([0.01, 0.1, 4])), 128 << 10)
    return path


def lossy_path(seed, most_bps=20e9, most_rtt_s=0.05, losses=(1e-6, 1e-5, 3e-5, 1e-4)):
    """Random loss, and a shallow queue before a link that is slower than the port."""
    draw = random.Random(seed)
    path = Path(round(between(draw, 1e9, most_bps), -8), round(between(draw, 1e-3, most_rtt_s), 4),
                draw.choice([1024, 4096]), window=draw.choice([0, 0, 128, 320, 512, 512, 4096]),
                loss=draw.choice(losses))
    path.port_bps = path.rate_bps * draw.choice([2.5, 4, 10])
    path.queue_bytes = max(round(path.rate_bps * path.rtt_s / 8 * draw.choice([0.003, 0.01, 0.1])), 128 << 10)
    return path


def faults(path, result):
    """What the result lacks, as phrases."""
    best, window = result["best"], result["window_packets"]
    found = []
    if len(result["trials"]) > MOST_TRIALS:
        found.append(f"{len(result['trials'])} trials")
    if window is not None and not abs(window - path.window) <= 0.1 * path.window:
        found.append(f"a window of {window}")
    if window is None and 0 < path.window < 0.85 * path.bdp_packets() and path.qp_packets() == path.window:
        found.append("no window")
    if best is None:
        return found + ["no result"]
    fewest = path.fewest_qps()
    if result["outcome"] == "bounded" and fewest > 0.8 * MOST_QPS and result["needed"]["qps"] > MOST_QPS:
        return found
    if best["goodput_bps"] < 0.95 * path.line_bps():
        found.append(f"{best['goodput_bps'] / path.line_bps():.1%} of the link")
    if best["rate_limit_bps"]:
        # Each QP's resends must fit half the queue, of which bursts show half, or a window's worth.
        queue_packets = path.queue_bytes / path.mtu or path.bdp_packets()
        fewest = max(fewest, math.ceil(path.bdp_packets() / min(queue_packets / 4, path.qp_packets() / 2.5)))
    if best["qps"] > max(1.25 * fewest, fewest + 1):
        found.append(f"{best['qps']} QPs where {fewest} would do")
    if best["runs"] < 2:
        found.append("no repeat")
    depth = min(best["depth"], best["read_depth"]) if path.op == "read" else best["depth"]
    in_flight_packets = min(depth * best["size_bytes"] / path.mtu, path.qp_packets())
    spare_packets = min(best["size_bytes"] / path.mtu, in_flight_packets) * 2
    if best["qps"] * in_flight_packets > 1.25 * path.bdp_packets() + best["qps"] * spare_packets + (
            in_flight_packets if best["qps"] > 1 else 0):
        found.append(f"{best['qps'] * in_flight_packets / path.bdp_packets():.2f} times the BDP in flight")
    if result["limit"] != "link":
        found.append(f"the limit {result['limit']}")
    return found


def advised_words(result):
    """The `longhaul bw` command that the result advises, for the same path with other packets lost."""
    lines = (line for finding in result["findings"] if finding["id"] == "tuned"
             for remedy in finding["remedies"] for line in remedy["lines"])
    words = shlex.split(next(line for line in lines if line.startswith("longhaul bw ")))[1:]
    return [word + ",seed=77" if word.startswith("sim:") else word for word in words]


@dataclasses.dataclass
class Rerun:
    """What tune said of a lossy path, and what its settings then got."""
    path: Path
    result: dict
    goodput_bps: float

    @classmethod
    def of(cls, path, run):
        """`run` takes a command's words and gives its JSON result."""
        result = run(*path.words())
        return cls(path, result, (run(*advised_words(result))["goodput_bps"] or 0) if result["best"] else 0)

    def share(self):
        return self.goodput_bps / self.path.line_bps()

    def fills(self):
        return self.share() >= 0.85

    def repeats(self):
        return bool(self.result["best"]) and abs(self.goodput_bps / self.result["best"]["goodput_bps"] - 1) <= 0.15


def median_trials(results):
    return statistics.median(len(result["trials"]) for result in results)

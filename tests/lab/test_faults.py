"""What docs/faults.md promises, on real verbs. After every fault the same server must serve the next client."""
import json
import pathlib
import shlex
import unittest

import guest
from guest import harness
from harness import near

MANY_CLIENTS = shlex.quote(str(pathlib.Path(harness.PROGRAM).parent / "tests" / "many_clients"))

# One message of 4 KiB each 50 ms.
RATE_BPS = 4096 * 8 / 0.05

# Starting a program is slow in the guest, so these wait on pipes and never poll.
PRELUDE = """
serve() {
    exec {log}< <(exec longhaul serve -p 18600 "$@" 2>&1); server=$!
    trap 'kill -9 $server 2>/dev/null; wait $server' EXIT
    read -ru $log
}
server_is_free() { while read -ru $log line && [[ ! $line =~ (left|lost)\\ after ]]; do :; done; }
next_client() { longhaul lat far -p 18600 -n 1 "$@" >/dev/null; }
holdings() {
    local fds=(/proc/$server/fd/*)
    echo $(rdma resource show qp | grep -c "pid $server ") ${#fds[@]} \\
        $(awk '/VmPin|RssAnon/ { print $2 }' /proc/$server/status)
}
begin() {
    exec {stream}< <(exec longhaul bw far -p 18600 -s 4K -t 1 -D 300 --json-stream "$@"); client=$!
    read -ru $stream && read -ru $stream || exit 9
    struck=$EPOCHREALTIME
}
report() { echo "$1 $struck $EPOCHREALTIME"; }
client_ends() { mapfile -tu $stream lines; wait $client; report $?; echo "${lines[-1]}"; }
server_drops() { server_is_free; report 0; echo "$line"; }
"""

# By number: a bare system has no /etc/protocols.
CUT = 'TCP=6 UDP=17; cut() { ip -n wan rule "$1" pref 1 "${@:2}" blackhole; struck=$EPOCHREALTIME; }; '

# A client that has its QP connected, and then sends only heartbeats.
NEVER_STARTS = r"""
serve --allow 192.0.2.1; exec 5<>/dev/tcp/far/18600 6<> <(:)
say() { printf "\0\0\x$(printf %02x $((${#1} >> 8)))\x$(printf %02x $((${#1} & 255)))%s" "$1" >&5; }
say '{"type":"hello","protocol":1}'
say '{"type":"open","gid":"00000000000000000000ffffc0000201"}'
say '{"type":"prepare","is_probe":true,"rtt_ns":1,"most_ns":1,"stride":1,"read_depth":1,"groups":[{"qps":[{"qpn":99}]}],
      "settings":{"workload":{"op":"read","size_bytes":1,"depth":1,"qps":1},"mtu":256,"threads":1,
                  "interval_ns":1000000}}'
struck=$EPOCHREALTIME
for beat in 1 2 3; do read -rt 15 -u 6; say '{"type":"alive"}'; done
server_drops"""

FAULTS = {
    "server killed": "serve; begin; kill -9 $server; client_ends",
    "server killed, in reverse": "serve; begin --reverse -R; kill -9 $server; client_ends",
    "client killed": "serve; begin -b -R --op send; kill -9 $client; server_drops; next_client",
    "server stopped": "serve; begin; kill -STOP $server; client_ends; kill -CONT $server; server_is_free; next_client",
    "client stopped": "serve; begin --reverse; kill -STOP $client; server_drops; kill -9 $client; next_client",
    "ctrl-c": "serve; begin; kill -INT $client; client_ends; next_client",
    "link cut": CUT + "serve; begin; cut add; client_ends; server_is_free; cut del; next_client",
    "control lost": CUT + "serve; begin; cut add ipproto $TCP; client_ends; server_is_free; "
                          "cut del ipproto $TCP; next_client",
    "rdma filtered": CUT + "serve; cut add ipproto $UDP; longhaul bw far -p 18600; report $?; "
                           "cut del ipproto $UDP; next_client",
    "loss": "serve; wan --loss 5%; longhaul bw far -p 18600 -m 1024 -s 16K -t 4 -D 10 --json && next_client",
    "far away": "serve; wan --rtt 1s; longhaul bw far -p 18600 -R -b --op send -s 4K -t 1 --json && next_client",
    "keys": "echo the key of the server >right; echo the key of a stranger >wrong; serve --key-file right; "
            "! next_client --key-file wrong && next_client --key-file right",
    "caps": "serve --max-memory 1M --max-qps 2 --max-time 1 --max-rate 100k; ! longhaul bw far -p 18600 -s 2M && "
            "longhaul bw far -p 18600 -q 8 -s 1K -D 60 --json",
    "together": """
        serve --max-qps 6; wan --loss 1%; begin -q 4
        longhaul bw far -p 18600 -q 4 2>too-many >/dev/null
        longhaul bw far -p 18600 -q 2 -s 16K -t 2 -D 6 --save second.json >/dev/null &&
        kill -INT $client && client_ends &&
        longhaul bw far -p 18600 -q 2 -s 16K -t 2 -D 6 --save alone.json >/dev/null""",
    "never starts": NEVER_STARTS + "; next_client",
    "crowd": f"""
        wan --rtt 8ms; serve
        {MANY_CLIENTS} far 18600 1 && server_is_free && holdings
        {MANY_CLIENTS} far 18600 200 && for client in {{1..200}}; do server_is_free; done && holdings""",
    # Last, since it takes the near device away for good.
    "device removed": "serve; begin; ip link del ea & client_ends; server_is_free; kill -0 $server",
}


class Faults(guest.Case):
    options = ["--rtt", "50ms", "--no-server"]
    steps = {name: PRELUDE + script for name, script in FAULTS.items()}

    def ends(self, name, status, within_s):
        """Gives what the step printed after its report."""
        report, _, rest = self.step(name).stdout.partition("\n")
        ended_with, struck, ended = report.split()
        self.assertEqual(int(ended_with), status, self.step(name).stderr)
        self.assertLess(float(ended) - float(struck), within_s, name)
        return rest

    def client_ends(self, name, within_s, says, status=1):
        result = harness.validate(json.loads(self.ends(name, status, within_s)))
        self.expect(result, {"goodput_bps": near(RATE_BPS, 0.1)}, has=["run-failed"] * (status == 1))
        self.assertRegex(self.step(name).stderr, says)
        return result

    def test_a_killed_server(self):
        self.client_ends("server killed", 1, "the server closed the connection")
        self.client_ends("server killed, in reverse", 1, "the server closed the connection")

    def test_a_killed_client(self):
        self.assertIn("the client closed the connection", self.ends("client killed", 0, 1))

    def test_a_stopped_server(self):
        self.client_ends("server stopped", 21, "the server has been silent for 20 s")

    def test_a_stopped_client(self):
        self.assertIn("the client has been silent for 20 s", self.ends("client stopped", 0, 21))

    def test_a_client_that_never_starts_its_run(self):
        self.assertIn("has not started its run for 60 s", self.ends("never starts", 0, 62))

    def test_ctrl_c(self):
        self.expect(self.client_ends("ctrl-c", 1, "^$", status=0), {"interrupted": True})

    def test_a_link_that_is_cut(self):
        self.expect(self.client_ends("link cut", 8.5, "nothing has got through"), {"limit": "unreachable"})

    def test_a_lost_control_connection(self):
        self.client_ends("control lost", 21, "the server has been silent")

    def test_a_device_that_is_removed(self):
        self.client_ends("device removed", 8.5, "longhaul: ")

    def test_a_path_that_passes_no_rdma(self):
        self.ends("rdma filtered", 1, 12)
        self.assertRegex(self.step("rdma filtered").stderr, r"(?s)no RDMA packet.*UDP port 4791")

    def test_heavy_loss(self):
        self.expect(self.result("loss"), {"goodput_bps": (1e4, 2e6), "directions.0.loss_fraction": (0.02, 0.3)},
                    has=["loss"])

    def test_a_round_trip_of_one_second(self):
        self.expect(self.result("far away"), {"goodput_bps": near(2 * 4096 * 8, 0.02), "limit": "send-queue"})

    def test_a_wrong_key(self):
        self.assertIn("the key is wrong", self.step("keys").stderr)

    def test_the_caps(self):
        self.assertIn("above the cap of 1 MiB", self.step("caps").stderr)
        self.expect(self.result("caps"), {"settings.qps": 2, "goodput_bps": near(100e3, 0.1),
                                          "directions.0.elapsed_ns": (1e9, 1.1e9)}, has=["setting-lowered"])

    def test_two_clients_at_once_share_the_caps_and_get_no_counters(self):
        first = json.loads(self.ends("together", 0, 60))
        second, alone = (json.loads((self.folder / f"{name}.json").read_text()) for name in ("second", "alone"))
        for result in first, second:
            self.expect(harness.validate(result), {"goodput_bps": (1e5, 11e6), "counters": []}, has=["other-clients"])
        self.expect(alone, {"directions.0.loss_fraction": (0.001, 0.05)}, lacks=["other-clients"])
        self.assertIn("other clients leave 2 of the server's --max-qps 6", (self.folder / "too-many").read_text())

    def test_two_hundred_clients_leave_nothing_behind(self):
        before, after = ([*map(int, line.split())] for line in self.step("crowd").stdout.splitlines())
        qps, descriptors, pinned_kib, heap_kib = before
        self.assertEqual((qps, pinned_kib), (0, 0))
        self.assertEqual(after[:3], [0, descriptors, 0])
        self.assertLess(after[3] - heap_kib, 200)


if __name__ == "__main__":
    unittest.main()

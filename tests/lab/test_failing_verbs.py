"""Fails each verbs call in turn, at each end. The error must be clear, and the server must be as it was."""
import shlex
import unittest

import guest
import harness

# Each prints a line for each site: the call, the client's status, what was found afterwards, and the message.
PRELUDE = f"""
failing={shlex.quote(harness.PROGRAM + "_failing")}
export LH_ONLY_VERBS=1
work='-n 8 -s 4K -t 4 -m 1024 --quiet'
journal=$(mktemp)
each_site() {{
    for options in '--op send -b --tos 0' '-R --op read --tos 8'; do
        while known=$(wc -l <$journal); line=$("$1" $options); (($(wc -l <$journal) > known)); do
            echo "$(tail -n 1 $journal | cut -d ' ' -f 2)|$line"
        done
    done
}}
"""

CLIENT = """
attempt() {
    LH_FAILED_SITES=$journal $failing bw far $work "$@" >/dev/null 2>err
    echo "$?||$(head -n 1 err)"
}
each_site attempt
"""

SERVER = """
# librdmacm opens a context of its own on first use, and keeps it for the life of the process.
holdings() { rdma resource | sed 's/ ctx [0-9]*//'; }
before=$(holdings)
attempt() {
    LH_FAILED_SITES=$journal $failing serve -p 18600 >/dev/null 2>log &
    server=$!
    listening 18600 $server || { echo "1||$(head -n 1 log)"; return; }
    longhaul bw far -p 18600 $work "$@" >/dev/null 2>err
    status=$?
    after=""
    longhaul bw far -p 18600 $work >/dev/null 2>&1 || after="the next client failed"
    sleep 1
    [[ $(holdings) == "$before" ]] || after=$(holdings | xargs)
    kill $server
    wait $server
    echo "$status|$after|$(head -n 1 err)"
}
each_site attempt
"""

# The program has another way to go on when one of these fails.
SURVIVABLE = {"ibv_query_ece", "ibv_set_ece", "ibv_create_qp", "ibv_get_cq_event"}
BOTH_ENDS = {"ibv_open_device", "ibv_alloc_pd", "ibv_create_cq", "ibv_create_qp", "ibv_modify_qp", "ibv_poll_cq",
             "ibv_post_send", "rdma_create_id", "rdma_init_qp_attr"}


class FailingVerbs(guest.Case):
    options = ["--rtt", "1ms"]
    steps = {"client": PRELUDE + CLIENT, "server": PRELUDE + SERVER}
    step_limit_s = 3000

    def check(self, end, own_calls):
        rows = [line.split("|", 3) for line in self.step(end).stdout.splitlines()]
        self.assertLessEqual(BOTH_ENDS | own_calls, {row[0] for row in rows})
        for call, status, after, message in rows:
            with self.subTest(call=call, message=message):
                self.assertEqual(after, "")
                if status != "0" or call not in SURVIVABLE:
                    self.assertEqual(status, "1")
                    self.assertRegex(message, r"^longhaul: .*(memory|allocate|cannot)")

    def test_at_the_client(self):
        self.check("client", {"rdma_connect", "rdma_establish"})

    def test_at_the_server(self):
        self.check("server", {"rdma_listen", "rdma_accept", "ibv_post_recv"})


if __name__ == "__main__":
    unittest.main()

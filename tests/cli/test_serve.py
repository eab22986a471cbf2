"""The server's door and the client's way in, on loopback. None of it needs an RDMA device."""
import concurrent.futures
import contextlib
import json
import os
import re
import signal
import socket
import struct
import subprocess
import threading
import time
import unittest

import harness

# With this a client fails in the same way on any host, just after it has been admitted.
NO_DEVICE = ("-d", "no-such-device")
ADMITTED = "no-such-device|no RDMA device"


def frame(**message):
    body = json.dumps(message).encode()
    return struct.pack(">I", len(body)) + body


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Peer:
    """One end of a control connection, worked by hand."""

    def __init__(self, connection):
        connection.settimeout(60)
        self.connection, self.stream = connection, connection.makefile("rb")

    def hear(self):
        return json.loads(self.stream.read(struct.unpack(">I", self.stream.read(4))[0]))

    def ask(self, data):
        self.connection.sendall(data)
        return self.hear()

    def close(self):
        self.stream.close()
        self.connection.close()


class Case(harness.Case):
    def start(self, *words, log=subprocess.DEVNULL, **variables):
        self.server = subprocess.Popen([harness.PROGRAM, "serve", "--bind", "127.0.0.1", "-p", "0", *map(str, words)],
                                       stdout=subprocess.PIPE, stderr=log, text=True,
                                       env=harness.environment(JOURNAL_STREAM="", **variables))
        self.addCleanup(self.stop, self.server)
        self.banner = ""
        for line in self.server.stdout:
            self.banner += line
            if line.startswith("Caps:"):
                break
        self.port = int(re.match(r"Listening on port (\d+)", self.banner)[1])

    def serve(self, *words, **options):
        """A server that asks for no key, so that a test can speak to it by hand."""
        self.start("--allow", "127.0.0.1", *words, **options)

    def stop(self, server):
        with server:
            if server.poll() is None:
                server.terminate()
                self.assertEqual(server.wait(60), 0)

    def call(self):
        peer = Peer(socket.create_connection(("127.0.0.1", self.port)))
        self.addCleanup(peer.close)
        self.greeting = peer.hear()
        return peer

    def enter(self):
        peer = self.call()
        self.assertEqual(peer.ask(frame(type="hello", protocol=1))["type"], "welcome")
        return peer

    def client_fails(self, *words, says, **variables):
        return self.refused("bw", "127.0.0.1", "-p", self.port, *NO_DEVICE, *words, status=1, says=says, env=variables)

    def key_file(self, text):
        path = self.scratch() / "key"
        path.write_bytes(text.encode())
        return path


class Server(Case):
    def test_it_says_who_can_reach_it(self):
        self.serve()
        self.assertIn("Anyone in 127.0.0.1 can run tests", self.banner)
        self.start("--allow", "192.0.2.0/24", "--key-file", self.key_file("k" * 16), "--max-rate", "1G")
        self.assertRegex(self.banner, r"(?s)Anyone in 192.0.2.0/24, and has the key,.*rate 1 Gb/s")

    def test_it_opens_with_its_version_and_capabilities(self):
        self.serve()
        answer = self.call().ask(frame(type="hello", protocol=2, challenge=[]))
        self.assertEqual(self.greeting["protocol"], 1)
        self.assertIn("write", self.greeting["capabilities"])
        self.assertRegex(answer["cause"], "protocol 2, and this one speaks 1")

    def test_it_outlives_rubbish(self):
        self.serve()
        for data, says in [(b"GET ", "does not speak"), (b"\0\0\0\0", "does not speak"),
                           (b"\0\0\0\2[]", "no JSON object"),
                           (struct.pack(">I", 4097), "limit is 4 KiB"), (frame(type="start"), "out of place"),
                           (frame(type="hello", protocol=1, challenge="zz"), "bad 'challenge'")]:
            self.assertRegex(self.call().ask(data)["cause"], says)
        for data, says in [(struct.pack(">I", 2 ** 20 + 1), "limit is 1 MiB"), (frame(type="prepare"), "out of place"),
                           (frame(type="open", lid=-1), "bad 'lid'"),
                           (struct.pack(">I", 10 ** 5) + b"[" * 10 ** 5, "no JSON object")]:
            self.assertRegex(self.enter().ask(data)["cause"], says)
        self.client_fails(says=ADMITTED)

    def test_a_message_of_one_mebibyte_is_read(self):
        self.serve()
        body = b'{"type": "open", "lid": -1}'.ljust(2 ** 20)
        self.assertRegex(self.enter().ask(struct.pack(">I", len(body)) + body)["cause"], "bad 'lid'")

    def test_its_log_has_the_time_and_none_of_a_callers_control_characters(self):
        log = self.scratch() / "log"
        with log.open("wb") as file:
            self.serve(log=file)
        self.call().ask(frame(type="\x1b[2J\n\u202e"))
        self.assertRegex(log.read_text(), r"(?m)^\d{4}-\d\d-\d\dT[\d:]{8}Z 127.0.0.1: turned away: .*'\?\[2J\?+' is")

    def test_it_takes_clients_up_to_its_cap_and_tells_others_that_it_is_busy(self):
        for words, count, says in [((), 64, "64 other clients"), (("--max-clients", 1), 1, "another client")]:
            self.serve(*words)
            peers = [self.enter() for _ in range(count)]
            self.client_fails(says=f"busy with {says}")
            peers[0].close()
            self.client_fails(says=ADMITTED)

    def test_silent_and_slow_callers_lock_nobody_out_and_are_dropped(self):
        self.serve()
        for _ in range(70):
            self.call()
        slow, began = self.call(), time.monotonic()
        self.client_fails(says=ADMITTED)
        for byte in frame(type="hello", protocol=1)[:6]:
            slow.connection.sendall(bytes([byte]))
            time.sleep(1)
        self.assertRegex(slow.hear()["cause"], "silent for 12 s")
        self.assertGreater(time.monotonic() - began, 11)

    def test_a_session_has_a_cap(self):
        self.serve("--max-session", "200ms")
        self.assertRegex(self.enter().hear()["remedy"], "--max-session")

    def test_keys(self):
        key = self.key_file("correct horse battery\n")
        self.start("--key-file", key)
        self.client_fails(says="wants a key", XDG_CONFIG_HOME=self.scratch())
        self.client_fails("--key-file", self.key_file("another long enough key"), says="the key is wrong")
        self.assertEqual(self.call().ask(frame(type="hello", protocol=1))["cause"], "the key is wrong")
        self.client_fails("--key-file", self.key_file("\ufeffcorrect horse battery\r\n"), says=ADMITTED)
        self.serve()
        self.client_fails("--key-file", key, says="the server has no key")

    def test_allow(self):
        self.start("--allow", "192.0.2.0/24,::1")
        self.client_fails(says="127.0.0.1 is not among the allowed")
        self.start("--allow", "192.0.2.0/24", "--allow", "127.0.0.0/8")
        self.client_fails(says=ADMITTED)

    def test_once_waits_for_a_client_that_is_admitted(self):
        self.serve("--once")
        self.call().ask(b"GET ")
        only = self.enter()
        self.client_fails(says="busy with another client")
        only.close()
        self.assertEqual(self.server.wait(60), 0)

    def test_shutting_down_tells_every_client(self):
        self.serve()
        peers = [self.enter() for _ in range(3)]
        self.server.send_signal(signal.SIGINT)
        for peer in peers:
            self.assertRegex(peer.hear()["cause"], "shutting down")
        self.assertEqual(self.server.wait(60), 0)

    def test_bad_starts(self):
        self.serve()
        local = ("serve", "--bind", "127.0.0.1")
        self.refused(*local, "-p", self.port, status=1, says="already in use")
        self.refused(*local, "--allow", "192.0.2.0/33", status=2, says="--allow: '192.0.2.0/33' is no network")
        self.refused(*local, "--key-file", self.key_file("short"), status=1, says="at least 16 characters")
        self.refused(*local, "-p", "0", "--wait", "100ms", status=1, says="no client came")


class OwnKey(Case):
    def setUp(self):
        self.far, self.near = self.scratch() / "it's far", self.scratch()
        self.key = self.far / "longhaul" / "key"

    def paste(self, text, **variables):
        """Runs the pairing command in `text`, with an ssh that greets and then runs its command here."""
        folder = self.scratch()
        (folder / "ssh").write_text('#!/bin/sh\necho Last login: never\nshift\ncd && exec sh -c "$*"\n')
        (folder / "ssh").chmod(0o755)
        (folder / "longhaul").symlink_to(harness.PROGRAM)
        subprocess.run(re.search(r"ssh .* \| longhaul pair", text)[0], shell=True, check=True, capture_output=True,
                       env=harness.environment(PATH=f"{folder}:{os.environ['PATH']}", XDG_CONFIG_HOME=self.near,
                                               **variables))

    def test_a_bare_server_admits_its_own_user_and_no_other(self):
        self.start(XDG_CONFIG_HOME=self.far)
        self.assertEqual([path.stat().st_mode & 0o777 for path in self.far.rglob("*")], [0o700, 0o600])
        self.assertNotIn(self.key.read_text().strip(), self.banner)
        self.client_fails(says=ADMITTED, XDG_CONFIG_HOME=self.far)
        self.client_fails("--key-file", self.key, says=ADMITTED, XDG_CONFIG_HOME=self.near)
        self.client_fails(says="not paired", XDG_CONFIG_HOME=self.near)
        self.assertEqual(self.call().ask(frame(type="hello", protocol=1))["cause"], "the key is wrong")

    def test_the_command_that_the_server_prints_pairs_a_client_and_leaves_its_other_keys(self):
        ports = []
        for config in self.near, self.far, self.scratch():
            self.start(XDG_CONFIG_HOME=config)
            self.paste(self.banner, HOME=self.scratch())
            ports.append(self.port)
        for self.port in ports:
            self.client_fails(says=ADMITTED, XDG_CONFIG_HOME=self.near)
        self.assertEqual({path.stat().st_mode & 0o777 for path in self.near.glob("longhaul/*")}, {0o600})

    def test_the_command_that_a_refused_client_prints_pairs_it(self):
        self.start(XDG_CONFIG_HOME="", HOME=self.far)
        self.paste(self.client_fails(says="ssh 127.0.0.1 ", XDG_CONFIG_HOME=self.near).stderr, HOME=self.far)
        self.client_fails(says=ADMITTED, XDG_CONFIG_HOME=self.near)

    def test_a_client_that_has_a_key_still_reaches_a_server_that_wants_none(self):
        self.start(XDG_CONFIG_HOME=self.far)
        self.serve()
        self.client_fails(says=ADMITTED, XDG_CONFIG_HOME=self.far)

    def test_servers_that_start_at_once_in_one_home_folder_get_one_key(self):
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            cases = [Case() for _ in range(6)]
            for case in cases:
                self.addCleanup(case.doCleanups)
            list(pool.map(lambda case: case.start(XDG_CONFIG_HOME=self.far), cases))
        for case in cases:
            case.client_fails(says=ADMITTED, XDG_CONFIG_HOME=self.far)
        self.assertEqual(list(self.key.parent.iterdir()), [self.key])

    def test_the_greeting_gives_nothing_to_test_guesses_of_a_chosen_key_against(self):
        self.start("--key-file", self.key_file("correct horse battery"))
        self.call()
        self.assertEqual(self.greeting["key_id"], "0" * 16)

    def test_the_service_needs_no_setting(self):
        unit = (harness.ROOT / "packaging" / "longhaul.service").read_text()
        self.assertRegex(unit, r"(?ms)^StateDirectory=longhaul$.*^Environment=XDG_CONFIG_HOME=%S ")
        self.start(XDG_CONFIG_HOME=self.near, STATE_DIRECTORY=self.near / "longhaul")
        self.assertIn(f" sudo cat {self.near}/longhaul/key | longhaul pair", self.banner)

    def test_without_a_safe_key_the_server_does_not_start(self):
        words = ("serve", "--bind", "127.0.0.1", "-p", "0", "--wait", "1")
        self.refused(*words, status=1, says="(?s)cannot write the key.*--key-file",
                     env={"XDG_CONFIG_HOME": "/dev/null"})
        self.start(XDG_CONFIG_HOME=self.far)
        self.key.chmod(0o644)
        self.refused(*words, status=1, says="(?s)other users.*chmod 600", env={"XDG_CONFIG_HOME": self.far})

    def test_what_is_no_key_is_not_kept(self):
        for text in b"", b"cat: .config/longhaul/key: No such file or directory\n":
            self.refused("pair", stdin=text, status=1, says="holds no key", env={"XDG_CONFIG_HOME": self.near})
        self.assertEqual(list(self.near.iterdir()), [])


class Client(Case):
    def pretend(self, *messages):
        """A server that sends these, whatever it is told."""
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(60)
        self.port = listener.getsockname()[1]

        def answer():
            with listener, listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                connection.sendall(b"".join(messages))
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(4096):
                    pass

        thread = threading.Thread(target=answer)
        thread.start()
        self.addCleanup(thread.join)

    def test_no_server(self):
        self.port = free_port()
        self.client_fails(says="(?s)no server answers.*longhaul serve")

    def test_servers_that_are_not_ours(self):
        for messages, says in [([b"SSH-2.0-OpenSSH\r\n"], "does not speak longhaul's protocol"),
                               ([], "closed the connection"),
                               ([frame(type="greeting", protocol=7)], "speaks protocol 7"),
                               ([frame(type="error", cause="\x1b[2Jgone")], "^[^\x1b]*gone")]:
            self.pretend(*messages)
            self.client_fails(says=says)

    def test_a_server_must_prove_the_key_too(self):
        self.pretend(frame(type="greeting", protocol=1, has_key=True), frame(type="welcome", protocol=1))
        self.client_fails("--key-file", self.key_file("k" * 16), says="does not have the key")

    def by_ssh(self, script, *words, says):
        folder = self.scratch()
        (folder / "ssh").write_text(f'#!/bin/sh\necho "$@" >{folder}/words\n{script}\n')
        (folder / "ssh").chmod(0o755)
        self.refused("lat", "--ssh", "me@127.0.0.1", "-p", free_port(), *NO_DEVICE, *words, status=1, says=says,
                     env={"PATH": f"{folder}:{os.environ['PATH']}"})
        return (folder / "words").read_text()

    def test_ssh_starts_a_server_with_a_key_of_its_own(self):
        words = self.by_ssh('echo Last login: never; exec sh -c "$4 --bind 127.0.0.1"',
                            "--ssh-program", harness.PROGRAM, says=ADMITTED)
        self.assertRegex(words, r"^-T -- me@127.0.0.1 .*longhaul.* serve --once .*--key-file - ")

    def test_ssh_that_fails(self):
        self.by_ssh("exit 255", says="ssh could not reach me@127.0.0.1")
        self.by_ssh('exec sh -c "$4"', "--ssh-program", "no such; program", says="(?s)not found on.*--ssh-program")


if __name__ == "__main__":
    unittest.main()

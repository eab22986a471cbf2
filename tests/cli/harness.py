"""Runs the built program for the command tests, and holds every JSON result to the schema in docs/schema."""
import atexit
import functools
import json
import os
import pathlib
import re
import resource
import subprocess
import tempfile
import unittest

import jsonschema

ROOT = pathlib.Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
PROGRAM = os.path.abspath(os.environ.get("LONGHAUL", ROOT / "build" / "longhaul"))

# A sanitizer's report must not pass for the program's own exit status 1.
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1"}

# No test may read or make a key in the real home folder.
CONFIG = tempfile.TemporaryDirectory(prefix="longhaul-config.")
atexit.register(CONFIG.cleanup)
os.environ["XDG_CONFIG_HOME"] = CONFIG.name


def environment(**changes):
    return {**os.environ, **SANITIZERS, **changes}


def run(*words, stdin=b"", timeout=180, env=None, **options):
    done = subprocess.run([PROGRAM, *map(str, words)], input=stdin, capture_output=True, timeout=timeout,
                          env=environment(**(env or {})), **options)
    done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    return done


def capped(mib, cpu_s):
    """Options for run(), under which the program fails if it takes more memory or processor time."""
    def lower_limits():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_s, cpu_s))
        # A sanitizer maps terabytes, so it is told to watch what is resident instead.
        if not re.search(rb"__[at]san_init", pathlib.Path(PROGRAM).read_bytes()):
            resource.setrlimit(resource.RLIMIT_DATA, (mib << 20, mib << 20))

    watch = f"{SANITIZERS['ASAN_OPTIONS']}:quarantine_size_mb=16:hard_rss_limit_mb={mib}"
    return {"preexec_fn": lower_limits, "env": {"ASAN_OPTIONS": watch}}


CAPPED = capped(mib=256, cpu_s=10)


@functools.cache
def validator(command):
    path = ROOT / "docs" / "schema" / f"{command}.json"
    schema = json.loads(path.read_text())
    return jsonschema.Draft7Validator(schema, resolver=jsonschema.RefResolver(path.as_uri(), schema))


@functools.cache
def finding_ids():
    return set(re.findall(r'"([a-z-]+)",', (ROOT / "advisors" / "findings" / "catalogue.c").read_text()))


def validate(document):
    validator(document["command"]).validate(document)
    unlisted = {f["id"] for f in document["findings"]} - finding_ids()
    assert not unlisted, f"--fail-on would refuse {unlisted}: add them to advisors/findings/catalogue.c"
    return document


def lookup(value, path):
    """Follows a dotted path, such as flows.0.rtt_ns."""
    for step in path.split("."):
        value = value[int(step)] if isinstance(value, list) else value[step]
    return value


def finding(document, name):
    return next(f for f in document["findings"] if f["id"] == name)


def near(value, tolerance):
    return (value * (1 - tolerance), value * (1 + tolerance))


class Case(unittest.TestCase):
    maxDiff = None

    def scratch(self):
        """A folder that lasts for this test."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return pathlib.Path(folder.name)

    def text(self, *words, status=0, **options):
        done = run(*words, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def json(self, *words, **options):
        return validate(json.loads(self.text(*words, "--json", **options)))

    def refused(self, *words, status, says, **options):
        """The command ends with `status`, and its message matches the pattern `says`."""
        done = run(*words, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertRegex(done.stderr, says)
        return done

    def expect(self, document, values=None, has=(), lacks=()):
        """In `values`, a key is a dotted path; a tuple is a range, a set is a choice, and anything else is exact."""
        for path, want in (values or {}).items():
            got = lookup(document, path)
            if isinstance(want, tuple):
                self.assertTrue(got is not None and want[0] <= got <= want[1], f"{path} is {got}, not within {want}")
            elif isinstance(want, set):
                self.assertIn(got, want, path)
            else:
                self.assertEqual(got, want, path)
        found = {f["id"] for f in document.get("findings", [])}
        self.assertLessEqual(set(has), found, "findings are missing")
        self.assertFalse(set(lacks) & found, "these findings are false")

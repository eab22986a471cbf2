"""Runs many named steps in one boot of the lab, for tests on real verbs.

    class Window(guest.Case):
        options = ["--rtt", "50ms"]
        steps = {
            "one": "longhaul bw far -m 1024 --capture one.pcap --json",
            "lossy": "wan --loss 1%; longhaul bw far --json",
        }

        def test_one_qp_is_held_by_the_window(self):
            self.expect(self.result("one"), {"limit": "nic-window"})

Steps run in order, each in its own bash and on the link that `options` gave, whatever the step before changed. They
share a folder in the guest's memory, so that no measurement waits for the host's disk. What they leave there
is in `folder` afterwards. If the lab cannot run, the tests fail.
"""
import dataclasses
import json
import pathlib
import shutil
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "cli"))
import harness  # noqa: E402

RUNNER = """
set -e
host=$PWD
cp -r . /run/steps
cd /run/steps
for step in .steps/*.sh; do
    start=$EPOCHREALTIME status=0
    timeout -k 5 "$1" bash "$step" >"$step.out" 2>"$step.err" || status=$?
    echo "$status $start $EPOCHREALTIME" >"$step.end"
    if grep -qw wan "$step"; then wan --reset; fi
done
cp -r . "$host"
"""


@dataclasses.dataclass
class Step:
    status: int  # 124 if it ran into step_limit_s
    stdout: str
    stderr: str
    seconds: float  # by the guest's clock

    @classmethod
    def read(cls, script):
        out, err, end = (pathlib.Path(f"{script}.{part}").read_text(errors="replace") for part in ("out", "err", "end"))
        status, start, stop = end.replace(",", ".").split()
        return cls(int(status), out, err, float(stop) - float(start))


class Case(harness.Case):
    options = []  # of `longhaul lab`; --window loads the drivers that `wan --window` and `wan --iwarp` need
    steps = {}  # name: bash
    files = []  # copied into the steps' folder
    step_limit_s = 300  # by the guest's clock
    time_limit_s = 900  # of the whole boot, in real time

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = pathlib.Path(scratch.name)
        for path in cls.files:
            shutil.copy(path, cls.folder)
        (cls.folder / ".steps").mkdir()
        scripts = {name: cls.folder / ".steps" / f"{number:03}.sh" for number, name in enumerate(cls.steps)}
        for name, script in scripts.items():
            script.write_text(cls.steps[name])
        done = harness.run("lab", *cls.options, "--time-limit", cls.time_limit_s, "--",
                           "bash", "-c", RUNNER, "steps", cls.step_limit_s, cwd=cls.folder, timeout=None)
        if done.returncode != 0:
            raise AssertionError(f"the lab ended with status {done.returncode}:\n{done.stderr}")
        cls.done = {name: Step.read(script) for name, script in scripts.items()}

    def step(self, name, status=0):
        """The step, which must have ended with `status`."""
        step = self.done[name]
        self.assertEqual(step.status, status, f"step {name}:\n{step.stdout}\n{step.stderr}")
        return step

    def result(self, name, status=0):
        """The step's standard output, as a JSON result that fits its schema."""
        return harness.validate(json.loads(self.step(name, status).stdout))

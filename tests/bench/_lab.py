"""Runs a benchmark's script in the lab."""
import json
import os
import subprocess
import sys
import tempfile


def run(build, script, folder, *options):
    """The files that `script` writes end up in `folder`. They are copied last: the guest's clock leaps meanwhile."""
    whole = f'mkdir /run/points; cd /run/points\n{script}\ncp ./* "$OLDPWD"'
    program = os.path.abspath(os.path.join(build, "longhaul"))
    subprocess.run([program, "lab", *options, "--", "bash", "-ec", whole], cwd=folder, check=True)


def results(build, script, *options):
    """The JSON of each file that `script` passes to `show`, as it comes, since a busy machine takes minutes for one."""
    whole = f"cd /run; show() {{ tr -d '\\n' <\"$1\"; echo; }}\n{script}"
    program = os.path.abspath(os.path.join(build, "longhaul"))
    command = [program, "lab", *options, "--time-limit", "0", "--", "bash", "-c", whole]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as lab:
        for line in lab.stdout:
            yield json.loads(line.strip() or "{}")
    if lab.returncode != 0:
        sys.exit("the lab failed")

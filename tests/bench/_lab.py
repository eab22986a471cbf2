"""Runs a benchmark's script in the lab."""
import os
import subprocess


def run(build, script, folder, *options):
    """The files that `script` writes end up in `folder`. They are copied last: the guest's clock leaps meanwhile."""
    whole = f'mkdir /run/points; cd /run/points\n{script}\ncp ./* "$OLDPWD"'
    program = os.path.abspath(os.path.join(build, "longhaul"))
    subprocess.run([program, "lab", *options, "--", "bash", "-ec", whole], cwd=folder, check=True)

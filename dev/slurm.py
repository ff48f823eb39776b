"""A real one-node Slurm from Debian's packages, for the tests.

Its settings, key, state and logs are in one folder, its daemons run as the caller, and it listens on the
loopback address alone. It keeps no accounts.
"""

from __future__ import annotations

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from host import venv
from host.shell import probe, run, say

FOLDER = venv.FOLDER.resolve() / "slurm"
SETTINGS = FOLDER / "slurm.conf"
PACKAGES = ("munge", "slurm-client", "slurmctld", "slurmd")
DAEMONS = ("munged", "slurmctld", "slurmd")
SECONDS_TO_WAIT = 60
# At least this many, whatever the machine has, so that the tests' jobs run side by side.
FEWEST_CPUS = 4


def start() -> None:
    os.environ["SLURM_CONF"] = str(SETTINGS)
    if not (all(map(_pid, DAEMONS)) and _is_ready()):
        _install()
        stop()
        FOLDER.mkdir(parents=True, mode=0o755)
        (FOLDER / "munge.key").touch(mode=0o600)
        (FOLDER / "munge.key").write_bytes(os.urandom(128))
        SETTINGS.write_text(_settings())
        files = {"key-file": "munge.key", "socket": "munge.socket", "seed-file": "munged.seed"}
        files |= {"pid-file": "munged.pid", "log-file": "munged.log"}
        # Without --force, munged refuses any folder below one that others may write to or cannot enter.
        run("/usr/sbin/munged", "--force", *(f"--{option}={FOLDER / name}" for option, name in files.items()))
        run("/usr/sbin/slurmctld")
        run("/usr/sbin/slurmd", "-N", "node")
        _wait(_is_ready, "Slurm's node did not come up")
    say(f"Slurm is running. The tests find it; for other commands: export SLURM_CONF={SETTINGS}")


def stop() -> None:
    os.environ["SLURM_CONF"] = str(SETTINGS)
    if all(map(_pid, DAEMONS)):
        probe("scancel", "--partition=local")
        _wait(lambda: not probe("squeue", "--noheader"), "Slurm's jobs will not end")
    for pid in filter(None, map(_pid, reversed(DAEMONS))):
        os.kill(pid, signal.SIGTERM)
        _wait(lambda: pid not in map(_pid, DAEMONS), "Slurm will not stop")  # noqa: B023
    shutil.rmtree(FOLDER, ignore_errors=True)


def _pid(daemon: str) -> int | None:
    """Only of a daemon that we started: after a restart, the number in the file may be another program's."""
    try:
        pid = int((FOLDER / f"{daemon}.pid").read_text())
        ours = os.fsencode(f"SLURM_CONF={SETTINGS}") in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        return pid if ours and Path(f"/proc/{pid}/comm").read_text().strip() == daemon else None
    except (OSError, ValueError):
        return None


def _wait(done: Callable[[], bool], otherwise: str) -> None:
    deadline = time.monotonic() + SECONDS_TO_WAIT
    while not done():
        if time.monotonic() > deadline:
            sys.exit(f"{otherwise}. The logs are in {FOLDER}.")
        time.sleep(0.1)


def _install() -> None:
    if all(shutil.which(daemon, path="/usr/sbin") for daemon in DAEMONS) and shutil.which("sbatch"):
        return
    install = ["apt-get", "install", "-qq", "--no-install-recommends", *PACKAGES]
    if os.geteuid() or not shutil.which("apt-get"):
        sys.exit(f"Slurm is not installed. On Debian or Ubuntu: sudo {' '.join(install)}")
    say(f"Installing {', '.join(PACKAGES)}")
    run("apt-get", "update", "-qq")
    subprocess.run(install, check=True, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def _is_ready() -> bool:
    return probe("sinfo", "--noheader", "--format=%T") in ("idle", "mixed", "allocated", "completing")


def _settings() -> str:
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in "ab"]
    user = getpass.getuser()
    return f"""\
ClusterName=capsule
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={free[0]}
SlurmdPort={free[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={FOLDER}/munge.socket
StateSaveLocation={FOLDER}/state
SlurmdSpoolDir={FOLDER}/spool
SlurmctldPidFile={FOLDER}/slurmctld.pid
SlurmdPidFile={FOLDER}/slurmd.pid
SlurmctldLogFile={FOLDER}/slurmctld.log
SlurmdLogFile={FOLDER}/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs={max(FEWEST_CPUS, os.cpu_count() or 1)} \
RealMemory={os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20}
PartitionName=local Nodes=node Default=YES MaxTime=INFINITE State=UP
"""

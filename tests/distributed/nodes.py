"""A real Ray cluster in a network namespace that has nothing but loopback.

Ray asks outside addresses who it is as it starts, unless it has all of `SETTINGS` and that file in
its home. Under those `ray start` makes only a head, so the nodes come from Ray's own kit for tests.
They see an empty folder in place of the caller's.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
}
# With process ids of its own too, the end of its first process is the end of all in it.
_ISOLATED = "unshare --map-root-user --net --pid --mount-proc --fork --kill-child".split()  # noqa: SIM905
_KEEPER = """
import contextlib, sys
import psutil
from ray.cluster_utils import Cluster

cluster, nodes = Cluster(), []
# By default a node that has died is given up after about half a minute.
config = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
# Its processes would start before they are needed, and give way to every other on the machine.
head = {"_system_config": config | {"enable_worker_prestart": False, "worker_niceness": 0}}
for line in sys.stdin:
    if line == "kill\\n":
        raylet = psutil.Process(nodes[-1].all_processes["raylet"][0].process.pid)
        processes = raylet.children(recursive=True)
        cluster.remove_node(nodes.pop(), allow_graceful=False)
        # They would outlive their node by a second or so, in which a short run can finish.
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    else:
        own = {} if nodes else head
        nodes.append(cluster.add_node(num_cpus=int(line), include_dashboard=False, **own))
    print("done", cluster.address, flush=True)
"""


def can_isolate():
    if not all(map(shutil.which, ("unshare", "nsenter", "ip", "mount"))):
        return False
    trial = [*_ISOLATED, "ip", "link", "set", "lo", "up"]
    return subprocess.run(trial, capture_output=True).returncode == 0


class Nodes:
    """The first node that is added is the head. Commands run beside it, in `folder`."""

    def __init__(self):
        # Ray's sockets live under here, and their paths must be short.
        self._scratch = tempfile.TemporaryDirectory(prefix="n")
        self.folder, self.home = (Path(self._scratch.name, x) for x in ("caller", "h"))
        for path in (self.folder, self.home):
            path.mkdir()
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        places = dict.fromkeys(("HOME", "RAY_TMPDIR", "TMPDIR"), str(self.home))
        self._variables, self._processes = os.environ | SETTINGS | places, []
        script = "ip link set lo up && echo up && exec cat"  # It ends with this process.
        self._holder = subprocess.Popen(
            [*_ISOLATED, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        try:
            assert self._holder.stdout.readline() == b"up\n"
            (self._first,) = psutil.Process(self._holder.pid).children()
            links = json.loads(self.popen("ip", "-json", "link").communicate()[0])
            assert [link["ifname"] for link in links] == ["lo"]
            hide = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && cd / && exec "$@"'
            command = *hide, self.folder, sys.executable, "-c", _KEEPER
            self._keeper = self.popen(*command, stdin=subprocess.PIPE, stderr=None)
        except BaseException:
            self.close()
            raise

    def add(self, cpus):
        self.address = self._tell(cpus)

    def kill_newest(self):
        self._tell("kill")

    def popen(self, *command, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        enter = ["nsenter", f"--target={self._first.pid}", "--preserve-credentials"]
        enter += ["--user", "--net", "--pid", "--mount", f"--wdns={self.folder}"]
        process = subprocess.Popen([*enter, *command], env=self._variables, text=True, **streams)
        self._processes.append(process)
        return process

    def canter(self, *arguments):
        return self.popen(sys.executable, "-m", "canter", *arguments, "--cluster", self.address)

    def close(self):
        self._holder.kill()
        for process in (self._holder, *self._processes):
            with process:
                process.wait()
        self._scratch.cleanup()

    def _tell(self, order):
        print(order, file=self._keeper.stdin, flush=True)
        return next(line for line in self._keeper.stdout if line.startswith("done")).split()[1]

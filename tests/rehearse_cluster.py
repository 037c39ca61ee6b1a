"""Rehearse cluster.yaml with Ray's own launcher, on three hosts made of Linux namespaces.

Run it as root, in an environment with the `cluster` extra. It needs sshd, ssh, rsync, ip and
unshare. The launcher and each host get their own network, mounts and processes, and no route out.
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import yaml
from ray.autoscaler._private.util import prepare_config

CHECKOUT = Path(__file__).resolve().parent.parent
STAGE = Path("/mnt")  # a private file system, once inside
HOME = STAGE / "home"  # each host sees its own there
CONFIG = STAGE / "cluster.yaml"
LAUNCHER = "10.213.0.1"
HOSTS = {"head": "10.213.0.2", "worker1": "10.213.0.3", "worker2": "10.213.0.4"}
GRID = "--search grid --solver smo --folds 10 --beta 0.1 1 --gamma-units 10"
SEARCH = f"python -m search.run {GRID} --json --quiet"
COMPARED = ("best", "cv_error", "expected_error", "interval", "test_error")
NAMESPACES = "unshare --mount --pid --uts --fork --kill-child --mount-proc"


def sh(command, seconds=600):
    """Run a shell command, and return its output. A failure ends the rehearsal."""
    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True,
        timeout=seconds,
    )  # fmt: skip
    if done.returncode:
        sys.exit(f"failed: {command}\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}")
    return done.stdout


def check(claim, holds):
    print("ok  " if holds else "FAILED", claim, flush=True)
    if not holds:
        sys.exit(1)


def isolate():
    """Run this script again in namespaces. When it ends, so does all that it has started."""
    missing = [tool for tool in ("sshd", "ssh", "rsync", "ip", "unshare") if not shutil.which(tool)]
    if os.geteuid() or missing:
        sys.exit("This needs root, and the packages openssh-server, rsync and iproute2.")
    for path in (CHECKOUT, Path(sys.prefix)):
        if path.is_relative_to("/tmp") or path.is_relative_to(STAGE):
            sys.exit(f"{path} would be hidden from the hosts, which have their own /tmp and /mnt.")
    with tempfile.TemporaryDirectory() as wheels:
        python, script = shlex.quote(sys.executable), shlex.quote(str(Path(__file__).resolve()))
        sh(f"{python} -m pip download --quiet --dest {wheels} setuptools")  # to build with
        return subprocess.call(f"{NAMESPACES} --net {python} {script} {wheels}", shell=True)


def prepare_launcher(wheels):
    sh(f"mount -t tmpfs stage {STAGE} && cp -r {wheels} {STAGE}/wheels && mkdir {HOME}")
    sh("mount -t tmpfs tmp /tmp && mount -t tmpfs run /run && mkdir /run/sshd")
    (STAGE / "passwd").write_text(f"root:*:0:0::{HOME}:/bin/bash\nsshd:*:99:99::/run:/bin/false\n")
    names = HOSTS | {"localhost": "127.0.0.1", "launcher": LAUNCHER}
    (STAGE / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in names.items()))
    sh(f"mount --bind {STAGE}/passwd /etc/passwd && mount --bind {STAGE}/hosts /etc/hosts")
    sh("hostname launcher && ip link set lo up && ip link add lan up type bridge")
    sh(f"ip address add {LAUNCHER}/24 dev lan")
    for key in ("user_key", "host_key"):
        sh(f"ssh-keygen -q -t ed25519 -N '' -f {STAGE}/{key}")
    os.environ.clear()
    os.environ |= {
        "HOME": str(HOME),
        "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
        "PYTHONPATH": str(CHECKOUT),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    }


def start_host(name, ip):
    """A host with sshd and Python. Its pip finds this environment's libraries already there."""
    home = STAGE / name
    sh(f"{shlex.quote(sys.executable)} -m venv --without-pip {home}/venv")
    (site,) = home.glob("venv/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for tool, module in {"ray": "ray.scripts.scripts", "pip": "pip._internal.cli.main"}.items():
        script = home / "venv/bin" / tool
        script.write_text(f"#!{HOME}/venv/bin/python\nfrom {module} import main\nexit(main())\n")
        script.chmod(0o755)
    (home / "bin").mkdir()
    (home / "bin/python3.11").symlink_to(Path(sys.executable).resolve())
    (home / ".bashrc").write_text(
        f"export PATH=~/bin:$PATH PIP_NO_INDEX=1 PIP_FIND_LINKS={STAGE}/wheels\n"
    )

    sh(f"ip netns add {name} && ip link add {name} type veth peer name eth0 netns {name}")
    sh(f"ip link set {name} master lan up && ip -n {name} address add {ip}/24 dev eth0")
    sh(f"ip -n {name} link set eth0 up && ip -n {name} link set lo up")
    others = " ".join(f"{STAGE}/{other}" for other in HOSTS)
    boot = (
        f"hostname {name} && mount --bind {home} {HOME} && "
        f"mount --bind -o ro {shlex.quote(sys.prefix)} {shlex.quote(sys.prefix)} && "
        f"for folder in /tmp /dev/shm {others}; do mount -t tmpfs own $folder; done && "
        f"exec {shutil.which('sshd')} -D -f /dev/null -h {STAGE}/host_key -o StrictModes=no "
        f"-o AuthorizedKeysFile={STAGE}/user_key.pub -o PidFile=none"
    )
    subprocess.Popen(["ip", "netns", "exec", name, *NAMESPACES.split(), "sh", "-c", boot])
    for _ in range(100):
        with socket.socket() as attempt:
            if attempt.connect_ex((ip, 22)) == 0:
                return
        time.sleep(0.2)
    sys.exit(f"sshd did not start on {name}")


def write_config():
    """cluster.yaml, less what only AWS has: machine types, and its Linux's package manager."""
    config = prepare_config(yaml.safe_load((CHECKOUT / "cluster.yaml").read_text()))
    head, *workers = HOSTS.values()
    config["provider"] = {"type": "local", "head_ip": head, "worker_ips": workers}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": f"{STAGE}/user_key"}
    config["initialization_commands"] = []
    types, size = config["available_node_types"], {"CPU": 1, "memory": 2 * 2**30}
    config["available_node_types"] = {
        "head": types["head"] | {"node_config": {}},
        "local.cluster.node": types["worker"]
        | {"node_config": {}, "resources": size, "max_workers": len(workers)},
    }
    CONFIG.write_text(yaml.safe_dump(config))

    # The autoscaler adds nothing until its provider lists the head, and `local` forgets to.
    tags = {"ray-node-type": "head", "ray-user-node-type": "head", "ray-node-status": "up-to-date"}
    state = shlex.quote(json.dumps({head: {"state": "running", "tags": tags}}))
    on("head", f"mkdir /tmp/ray && echo {state} > /tmp/ray/cluster-{config['cluster_name']}.state")


def on(name, command):
    options = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    return sh(f"ssh {options} -i {STAGE}/user_key {HOSTS[name]} {shlex.quote(command)}")


def outcome(printed):
    (model,) = json.loads(printed)["models"].values()
    return {key: model[key] for key in COMPARED}


def rehearse():
    refusal = sh(f"cd {HOME} && ! {SEARCH} --address auto 2>&1", 60)
    check("--address auto is refused without a cluster", "no Ray cluster is running" in refusal)

    sh(f"cd {shlex.quote(str(CHECKOUT))} && ray up --yes --disable-usage-stats {CONFIG}")
    token = (HOME / ".ray/auth_token").read_text()
    check("ray up starts the head, with a token", on("head", "cat .ray/auth_token") == token)
    check("no host has a route out", all("default" not in on(n, "ip route") for n in HOSTS))
    check("no worker runs before the search", "venv/bin" not in on("worker1", "cat .bashrc"))
    stranger = f"PYTHONPATH={shlex.quote(str(CHECKOUT))} RAY_AUTH_TOKEN={token.strip()} venv/bin/"
    refusal = on("worker1", f"cd && ! {stranger}{SEARCH} --address {HOSTS['head']}:6379 2>&1")
    check("a host that is not a node is refused", "not one of its nodes" in refusal)
    on("worker1", "rm -rf m2pi-state mlflow.db*")

    os.chdir(CHECKOUT)  # where the launcher looks for the mounts
    sh(f"ray exec {CONFIG} 'cd results && {SEARCH} --address auto > exec.json'", 1200)
    on_cluster = outcome(on("head", "cat results/exec.json"))
    job = f"cd ~/results && {SEARCH} --address auto > job.json"
    submit = f"ray job submit --address http://127.0.0.1:8265 -- bash -c {shlex.quote(job)}"
    sh(f"ray exec {CONFIG} {shlex.quote(submit)}", 1200)
    as_job = outcome(on("head", "cat results/job.json"))
    check("ray exec and ray job submit give the same result", as_job == on_cluster)
    for name in ("worker1", "worker2"):
        ran = on(name, "find /tmp/ray -type d -path '*working_dirs/Worker_*' | wc -l")
        check(f"the autoscaler started {name}, which ran {int(ran)} trials", int(ran) > 0)

    sh(f"ray rsync-down {CONFIG} '~/results/' {STAGE}/results")
    sh(f"ray down --yes {CONFIG}")
    check("ray down stops the head", not on("head", "grep -lx raylet /proc/*/comm || true"))

    (found,) = json.loads((STAGE / "results/exec.json").read_text())["models"].values()
    pixels = ",".join(f"pixel_{row}_{column}" for row in range(8) for column in range(8))
    (STAGE / "new.csv").write_text(f"{pixels},task\n{'0,' * 64}noisy\n")
    answer = sh(f"cd {STAGE}/results && python -m search.predict {found['model_uri']} ../new.csv")
    check("the model that was brought home predicts", len(answer.splitlines()) == 2)
    embedded = outcome(sh(f"cd {HOME} && {SEARCH}"))
    print(f"cluster:  {on_cluster}\nembedded: {embedded}")
    check("an embedded search gives the same result", embedded == on_cluster)


if __name__ == "__main__":
    if os.getpid() != 1 or len(sys.argv) == 1:
        sys.exit(isolate())
    prepare_launcher(sys.argv[1])
    for name in HOSTS:
        (STAGE / name).mkdir()
    for name, ip in HOSTS.items():
        start_host(name, ip)
    write_config()
    rehearse()

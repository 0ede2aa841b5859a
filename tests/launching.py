"""Starting ranks with the environment that torchrun gives them. Torchrun's own store would listen beyond loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

from torch.distributed import TCPStore

ROOT = Path(__file__).parents[1]


def torchrun_environment(rank, count):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    return {"TORCHELASTIC_RUN_ID": "test"} | {name: str(value) for name, value in place.items()}


def launch(count, *arguments, gpu=False, seconds=600):
    """Each rank's exit status and output. Nothing ends a rank for another's sake, as on separate machines."""
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    store = TCPStore(host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    shared = os.environ | ({} if gpu else {"CUDA_VISIBLE_DEVICES": ""})
    shared |= {"MASTER_ADDR": host, "MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}
    shared |= {"TORCHELASTIC_RESTART_COUNT": "0", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    shared |= {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join([str(ROOT), *filter(None, sys.path)])}
    with ExitStack() as stack:
        logs, processes = [stack.enter_context(TemporaryFile("w+")) for _ in range(count)], []
        for rank, log in enumerate(logs):
            command, environment = [sys.executable, *map(str, arguments)], shared | torchrun_environment(rank, count)
            processes.append(subprocess.Popen(command, env=environment, cwd=ROOT, stdout=log, stderr=log))
            stack.callback(processes[-1].kill)
        statuses = [process.wait(seconds) for process in processes]
        for log in logs:
            log.seek(0)
        return statuses, [log.read() for log in logs]

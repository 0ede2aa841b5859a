"""Real MONAI Label servers on loopback, and the requests that 3D Slicer's module sends them."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import nibabel
import numpy as np
import psutil
import requests

PATIENCE = 300  # seconds
# Loaded by the server and by every process that it starts. It notes, and stops, each attempt to reach a host.
WATCH = """
import sys

def watch(event, arguments):
    calls = event == "socket.connect" and isinstance(arguments[1], tuple)
    looks_up = event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] != "127.0.0.1"
    if calls or looks_up or (event == "socket.bind" and arguments[1][1]):
        with open(__file__ + ".log", "a") as log:
            print(event, arguments[0] if looks_up else arguments[1][0], file=log)
    if calls or looks_up:
        raise OSError("no network in this test")

sys.addaudithook(watch)
"""


class Server:
    def __init__(self, port, folder):
        self.url, self.folder, self.session = f"http://127.0.0.1:{port}", folder, requests.Session()
        self.session.trust_env = False

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    @property
    def network_events(self):
        return (self.folder / "sitecustomize.py.log").read_text().splitlines()

    def send(self, method, path, status=200, **options):
        response = self.session.request(method, self.url + path, timeout=PATIENCE, **options)
        assert response.status_code == status, response.text + self.log[-5000:]
        return response

    def info(self):
        return self.send("GET", "/info/").json()

    def defaults(self, section, name):
        config = self.info()[section][name]["config"]
        return {key: (value or [None])[0] if isinstance(value, list) else value for key, value in config.items()}

    def infer(self, model, image, path, **params):
        params = self.defaults("models", model) | {"result_dtype": "uint8"} | params
        params["result_extension"] = "".join(path.suffixes)
        query = {"image": image, "output": "image"}
        path.write_bytes(
            self.send("POST", f"/infer/{model}", params=query, data={"params": json.dumps(params)}).content
        )
        return path

    def submit(self, image, path, names, status=200):
        info = {"label_info": [{"name": name, "idx": index} for index, name in enumerate(names, 1)]}
        parts = {"data": {"params": json.dumps(info)}, "files": {"label": (path.name, path.read_bytes())}}
        return self.send("PUT", "/datastore/label", status, params={"image": image}, **parts).json()

    def train(self, model, **changes):
        self.send("POST", f"/train/{model}", json=self.defaults("trainers", model) | changes)
        deadline = time.monotonic() + PATIENCE
        while (task := self.send("GET", "/train/").json())["status"] in ("SUBMITTED", "RUNNING"):
            assert time.monotonic() < deadline, self.log[-5000:]
            time.sleep(0.25)
        assert task["status"] == "DONE", self.log[-5000:]

    def next_sample(self, strategy):
        return self.send("POST", f"/activelearning/{strategy}", json={}).json()


@contextmanager
def serving(folder, *arguments):
    """Run `python ARGUMENTS --port PORT`, and wait until it answers."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(WATCH)
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = Server(free.getsockname()[1], folder)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, *map(str, arguments), "--port", server.url.rpartition(":")[2]]
    environment = os.environ | {"PYTHONPATH": path, "MONAI_LABEL_SESSION_PATH": str(folder / "sessions")}
    with (folder / "server.log").open("w") as log:
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=environment, cwd=folder)
    try:
        deadline = time.monotonic() + PATIENCE
        while not _answers(server):
            assert process.poll() is None and time.monotonic() < deadline, server.log
            time.sleep(0.25)
        yield server
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait(PATIENCE)


def _answers(server):
    try:
        return server.info()
    except requests.ConnectionError:
        return False


def copy_as_lps(source, target):
    image = nibabel.load(source)
    turn = nibabel.orientations.ornt_transform(
        nibabel.io_orientation(image.affine), nibabel.orientations.axcodes2ornt("LPS")
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image.as_reoriented(turn), target)
    return target


def as_slicer_reads(path):
    """The voxels and their place in the world, through ITK."""
    import SimpleITK

    image = SimpleITK.ReadImage(str(path))
    place = np.concatenate([image.GetOrigin(), image.GetSpacing(), image.GetDirection()])
    return SimpleITK.GetArrayFromImage(image), place


def same_mask(first, second):
    (ours, here), (theirs, there) = as_slicer_reads(first), as_slicer_reads(second)
    return theirs.any() and np.array_equal(ours, theirs) and np.allclose(here, there, atol=1e-3)

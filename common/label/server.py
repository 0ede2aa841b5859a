"""Starting MONAI Label's server on the app."""

import ipaddress
import logging
import os
import signal
import socket
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from ..runtime.claims import lock_folder
from ..runtime.errors import InputError, as_count, as_path, listing
from ..runtime.files import write_bytes
from ..runtime.process import heavy_imports
from .environment import prepare_monai_label
from .studies import check_studies

LAST_PORT = 65535


def serve(
    studies: str | Path,
    bundle: str | None = None,
    labels: dict | None = None,
    options: dict | None = None,
    output_dir: str | Path | None = None,
    device: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    partial: bool | None = None,
) -> None:
    """Start a MONAI Label server, to label scans in 3D Slicer, train on them, and be offered the next.

    Args:
        studies: a folder of scans. Their labels are in its labels/final.
        bundle: what to start from: stamp_left_atrium (the default), eranet_meniscus, the starter knee or atrium, a run,
            or a bundle or its zip.
        labels: the structures to segment, such as '{"left_atrium": 1}', or a preset.
        options: of training, such as '{"max_steps": 2000}'.
        output_dir: where the trained models and these settings are kept; by default fewlabel/ in the studies.
        device: cpu, cuda or cuda:N; by default the best one present.
        host: the address to listen on. The server has no password.
        port: 0 takes any free one.
        partial: whatever is not drawn on a label is unknown. A submitted label of a few slices is recognised anyway.
    """
    prepare_monai_label()
    scans, labeled = check_studies(studies)
    folder = scans / "fewlabel" if output_dir is None else as_path(output_dir, "output_dir").resolve()
    with _listen(host, port) as listener:
        with heavy_imports():  # after the quick checks
            from .project import open_project

        project = open_project(folder, scans, labeled, bundle, labels, options, device, partial)
        with lock_folder(folder):
            project.save()
            write_bytes(folder / "main.py", f"from {__package__}.app import FewLabelApp\n".encode())
            print(f"Structures: {listing(project.labels, len(project.labels))}. Trained models go to {folder}/runs.")
            print(
                f"The model is {latest}."
                if (latest := project.runs[-1] if project.runs else project.latest and project.bundle)
                else "There is no model yet: label, then train."
            )
            _run(scans, folder, listener)


def _listen(host: str, port: object) -> socket.socket:
    if (number := as_count(port, "port", least=0)) > LAST_PORT or not isinstance(host, str) or not host:
        raise InputError(f"Cannot listen on {host}:{port}. Give an address and a port, such as 127.0.0.1 and 8000.")
    try:
        return socket.create_server((host, number))
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None


def _run(studies: Path, folder: Path, listener: socket.socket) -> None:
    host, port = listener.getsockname()
    # MONAI Label reads its settings when it is imported, here and in the processes that it starts.
    os.environ |= {
        "MONAI_LABEL_APP_DIR": str(folder),
        "MONAI_LABEL_STUDIES": str(studies),
        "MONAI_LABEL_SESSION_PATH": str(folder / "sessions"),
        "MONAI_LABEL_AUTO_UPDATE_SCORING": "false",  # it would start a process for every sample
    }

    import uvicorn
    from fastapi.middleware.trustedhost import TrustedHostMiddleware
    from fastapi.responses import JSONResponse
    from monailabel.interfaces.exception import MONAILabelException
    from monailabel.utils.async_tasks.task import AsyncTask
    from monailabel.utils.others.generic import init_log_config

    from .guard import guard

    with redirect_stdout(None):  # it announces the rule that the next line removes
        from monailabel.app import app
    app.user_middleware.clear()  # its CORS rule lets any web page that the user opens read the scans
    app.middleware("http")(guard)
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": str(error)}, 400))
    app.add_exception_handler(MONAILabelException, lambda _, error: JSONResponse({"detail": error.msg}, 400))
    if ipaddress.ip_address(host).is_loopback:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[host, "localhost"])
    else:
        print("note: there is no password. Whoever can reach this address can read the scans and change their labels.")
    config = uvicorn.Config(app, log_config=init_log_config(None, str(folder), "app.log", "WARNING"), log_level="error")
    logging.getLogger("timeloop").disabled = True
    print(f"Serving at http://{host}:{port}. Stop with Ctrl+C.", flush=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that the tasks below are stopped too
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        for task in ("train", "scoring", "batch_infer"):
            AsyncTask.stop(task)

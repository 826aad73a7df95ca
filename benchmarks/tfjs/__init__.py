"""TensorFlow.js's WebGL backend, in headless Chromium on the system's own GLES driver."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Empty, Queue
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from benchmarks.processes import ContenderError, Process
from benchmarks.workloads import Workload

_HERE = Path(__file__).parent
_SCRIPTS = [_HERE / f"node_modules/@tensorflow/tfjs-{part}/dist/tf-{part}.min.js" for part in ("core", "backend-webgl")]
_FLAGS = [
    "--headless",
    # Without these three, Chromium silently draws with its own SwiftShader, which is several times slower.
    "--use-gl=angle",
    "--use-angle=gles-egl",
    "--ignore-gpu-blocklist",
    "--no-first-run",
    "--disable-gpu-watchdog",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_OPERATORS = {"Conv", "MaxPool", "GlobalAveragePool", "Add", "Relu", "Relu6", "Tanh", "Sigmoid", "Softmax"}


def convert(workload: Workload, folder: Path) -> None:
    """Writes the page, and the network as the list of NHWC layers that page.js runs."""
    if not (shutil.which("chromium") and shutil.which("npm")):
        raise ContenderError("install chromium and npm")
    layers = _layers(workload)
    if not all(script.exists() for script in _SCRIPTS):
        subprocess.run(["npm", "install", "--no-package-lock", "--ignore-scripts", "--silent"], cwd=_HERE, check=True)
    for script in *_SCRIPTS, _HERE / "page.js":
        shutil.copy(script, folder)
    (folder / "index.html").write_text('<!doctype html><script type="module" src="page.js"></script>')

    arrays: list[np.ndarray] = []

    def store(array: np.ndarray) -> dict[str, Any]:
        arrays.append(array.astype(np.float32).ravel())
        return {"start": sum(map(len, arrays[:-1])), "shape": array.shape}

    network = {
        "input": store(workload.input.transpose(0, 2, 3, 1)),
        "layers": layers,
        "outputs": [output.name for output in workload.model.graph.output],
    }
    (folder / "network.json").write_text(json.dumps(network, default=store))
    np.concatenate(arrays).tofile(folder / "arrays.bin")


def _layers(workload: Workload) -> list[dict[str, Any]]:
    graph = workload.model.graph
    stored = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
    readers = [name for node in graph.node for name in node.input] + [output.name for output in graph.output]
    layers: list[dict[str, Any]] = []
    for node in graph.node:
        layer = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        constants = [stored[name] for name in node.input if name in stored]
        sources = [name for name in node.input if name not in stored]
        kind = "Relu6" if node.op_type == "Clip" and constants == [0, 6] else node.op_type
        if kind not in _OPERATORS or layer.pop("auto_pad", b"NOTSET") != b"NOTSET":
            raise ContenderError(f"the benchmark's converter lacks {kind}")
        previous = layers[-1] if layers else {}
        fusible = previous.get("kind") in ("Conv", "Depthwise") and "activation" not in previous
        if kind in ("Relu", "Relu6") and fusible and sources == [previous["name"]] and readers.count(sources[0]) == 1:
            previous |= {"activation": kind.lower(), "name": node.output[0]}
            continue
        if kind == "Conv":
            kind = "Conv" if layer.get("group", 1) == 1 else "Depthwise"
            layer["filter"] = constants[0].transpose((2, 3, 1, 0) if kind == "Conv" else (2, 3, 0, 1))
            layer["bias"] = constants[1] if len(constants) > 1 else None
        layers.append(layer | {"kind": kind, "name": node.output[0], "sources": sources})
    return layers


class Browser(Process):
    """The page posts each message to a server on this machine, and the response is its next request."""

    def __init__(self, folder: Path, cache: Path, settings: dict[str, Any]) -> None:
        requests: Queue[dict[str, Any] | None] = Queue()
        messages: Queue[dict[str, Any]] = Queue()
        self._requests, self._messages = requests, messages

        class Handler(SimpleHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if self.path == "/outputs":
                    (folder / "outputs.bin").write_bytes(body)
                    request = None
                else:
                    messages.put(json.loads(body))
                    request = requests.get()
                with suppress(ConnectionError):
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(json.dumps(request).encode())

            def log_message(self, *arguments: Any) -> None:
                pass

        (folder / "flags.json").write_text(json.dumps(settings))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *client: Handler(*client, directory=folder))
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        address = f"http://127.0.0.1:{self._server.server_port}/"
        super().__init__(["chromium", *_FLAGS, *as_root, f"--user-data-dir={cache}/profile", address], folder, cache)

    def _send(self, request: dict[str, Any]) -> None:
        self._requests.put(request)

    def _receive(self) -> dict[str, Any]:
        for _ in range(300):
            if self._child.poll() is not None:
                raise self._died()
            with suppress(Empty):
                message = self._messages.get(timeout=1)
                if "error" in message:
                    raise ContenderError(message["error"])
                return message
        raise ContenderError("the page did not answer in five minutes")

    def close(self) -> None:
        self._requests.put(None)
        self._child.terminate()
        super().close()
        self._server.shutdown()
        self._server.server_close()

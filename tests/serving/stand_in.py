"""TensorFlow Serving's REST API as its documentation describes it, over the session loader that the server uses."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tensorflow as tf


class LoadedVersion:
    def __init__(self, folder):
        self.session = tf.compat.v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            self.graph = tf.compat.v1.saved_model.loader.load(self.session, ["serve"], str(folder))

    def run(self, name, **inputs):
        signature = self.graph.signature_def[name]
        fetches = {key: tensor.name for key, tensor in signature.outputs.items()}
        return self.session.run(fetches, {signature.inputs[key].name: value for key, value in inputs.items()})


class StandIn(ThreadingHTTPServer):
    """Serves `versions` as the model `spectra`. `failures` are statuses to answer first."""

    def __init__(self, versions, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.versions, self.failures, self.log = versions, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1/models/spectra"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _to_json(name, value):
    if isinstance(value, bytes):
        return {"b64": base64.b64encode(value).decode()} if name.endswith("_bytes") else value.decode()
    return value.tolist()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body):
        content = json.dumps(body).encode()
        self.server.log.append((self.path, len(content)))
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        if self.path != "/v1/models/spectra":
            return self.answer(404, {"error": "Could not find any versions of model"})
        self.answer(
            200, {"model_version_status": [{"version": str(n), "state": "AVAILABLE"} for n in self.server.versions]}
        )

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(content, object_hook=lambda item: base64.b64decode(item["b64"]) if "b64" in item else item)
        if self.server.failures:
            return self.answer(self.server.failures.pop(), {"error": "Unavailable"})
        number = re.fullmatch(r"/v1/models/spectra(?:/versions/(\d+))?:predict", self.path)[1] or max(
            self.server.versions
        )
        rows = request["instances"]
        inputs = {key: [row[key] for row in rows] for key in rows[0]}
        outputs = self.server.versions[int(number)].run(request.get("signature_name", "serving_default"), **inputs)
        self.answer(
            200,
            {
                "predictions": [
                    {key: _to_json(key, value[n]) for key, value in outputs.items()} for n in range(len(rows))
                ]
            },
        )

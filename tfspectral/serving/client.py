"""Predicts through TensorFlow Serving's REST API. It loads no TensorFlow."""

import base64
import json
import re
from typing import Any

import numpy as np
import requests
from requests.adapters import HTTPAdapter, Retry

from tfspectral.camera import Camera
from tfspectral.errors import InputError, naming, reading, summary
from tfspectral.inference.predictor import Predictor

MESSAGE_BYTES = 4 * 2**20
CONNECT_SECONDS, RETRIES = 5, 3
_URL = re.compile(r"(https?://[^/]+(?:/.*)?/v1/models/[^/:]+)(?:/versions/(\d+)|(/labels/[^/:]+))?(?::predict|/)?")


class _Server:
    """One version of one model, held for every request."""

    def __init__(self, url: str, timeout: float) -> None:
        self.shown = re.sub(r"//[^/]*@", "//", url)  # Without any password.
        if not (match := _URL.fullmatch(url)):
            raise InputError(f"--server {self.shown}: write it as http://HOST:8501/v1/models/NAME")
        if not timeout > 0:
            raise InputError(f"--timeout {timeout:g}: it must be positive")
        self._session, self._timeout = requests.Session(), (min(CONNECT_SECONDS, timeout), timeout)
        retry = Retry(
            RETRIES,
            backoff_factor=0.3,
            status_forcelist=(429, 502, 503, 504),
            allowed_methods=None,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        self._session.mount(url.split("//")[0] + "//", HTTPAdapter(max_retries=retry))
        model, version, label = match.groups()
        self._url = f"{model}/versions/{version or self._newest_version(model + (label or ''))}:predict"

    def _newest_version(self, url: str) -> int:
        with reading(self.shown, "TensorFlow Serving's answer"):
            ready = [
                int(status["version"])
                for status in self._request(url)["model_version_status"]
                if status["state"] == "AVAILABLE"
            ]
            if not ready:
                raise InputError("the server has no version of this model available")
        return max(ready)

    def predict(self, signature: str, **inputs: Any) -> dict[str, Any]:
        return self._request(self._url, {"signature_name": signature, "instances": [inputs]})["predictions"][0]

    def _request(self, url: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            response = self._session.request(
                "POST" if body else "GET", url, json=body, timeout=self._timeout, allow_redirects=False
            )
        except requests.RequestException as error:
            cause = "it timed out" if "timed out" in str(error) else "the connection failed"
            raise InputError(f"no answer after {RETRIES + 1} tries: {cause}") from error
        if response.status_code != 200:
            raise InputError(f"the server answered {response.status_code}: {summary(Exception(response.text))}")
        return json.loads(response.content)


def remote_predictor(url: str, timeout: float = 60) -> tuple[Predictor, bool]:
    """A predictor, and whether the server's graph holds the ensemble already."""
    server = _Server(url, timeout)
    with reading(server.shown, "the description of a tfspectral model"):
        facts = server.predict("describe", request=0)
        details = json.loads(facts["details"])
        camera = Camera.from_config(details["camera"])
    radius = facts["receptive_field"] // 2 if facts["receptive_field"] else None
    pixel_bytes = 4 / 3 * max(2 * len(camera.wavelengths), 4 * camera.channels)  # As base64.
    side = int(min(facts["max_pixels"], 0.95 * MESSAGE_BYTES / pixel_bytes) ** 0.5)
    tile = side - 2 * (radius or 0)
    if tile < 8:  # REST itself allows larger messages.
        tile = min(32, int(facts["max_pixels"] ** 0.5) - 2 * (radius or 0))
    with naming(server.shown):
        if tile < 1:
            raise InputError(f"its limit of {facts['max_pixels']} pixels is below the model's receptive field")

    def run(batch: np.ndarray) -> np.ndarray:
        content = base64.b64encode(batch[0].astype("<f4").tobytes()).decode()
        with reading(server.shown, "a packed cube"):
            answer = server.predict("floats", picture_bytes={"b64": content}, size=batch.shape[1:3])
            values = np.frombuffer(base64.b64decode(answer["cube_bytes"]["b64"]), "<f2")
            return values.reshape(*batch.shape[:3], len(camera.wavelengths)).astype(np.float32) * np.float32(
                answer["scale"]
            )

    predictor = Predictor(
        run, camera, radius, facts["units"], details["identity"], details["record"], tile, facts["max_pixels"], 2
    )
    return predictor, facts["ensemble"]

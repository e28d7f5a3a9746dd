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
_ADVICE_ON_PREDICTING = {
    404: "It may no longer hold this version. By default it keeps only the newest, so a new export unloads the one "
    "in use: run the command again, or keep versions loaded with model_version_policy",
    504: "By default it stops a call after 30 s: start it with a larger --rest_api_timeout_in_ms",
}

Json = dict[str, Any]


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
            status_forcelist=(429, 502, 503),
            allowed_methods=None,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        self._session.mount(url.split("//")[0] + "//", HTTPAdapter(max_retries=retry))
        model, version, label = match.groups()
        with reading(self.shown, "TensorFlow Serving's answer"):
            self._version = version or (self._labelled_version(model + label) if label else self._newest_version(model))
        self._url = f"{model}/versions/{self._version}:predict"

    def _labelled_version(self, url: str) -> int:
        """The status call ignores a label, and the metadata call does not."""
        return int(self._request(f"{url}/metadata")["model_spec"]["version"])

    def _newest_version(self, url: str) -> int:
        statuses = self._request(url)["model_version_status"]
        ready = [int(status["version"]) for status in statuses if status["state"] == "AVAILABLE"]
        if not ready:
            raise InputError("the server has no version of this model available")
        return max(ready)

    def predict(self, signature: str, instances: list[Json]) -> list[Json]:
        return self._request(self._url, {"signature_name": signature, "instances": instances})["predictions"]

    def _request(self, url: str, body: Json | None = None) -> Json:
        try:
            response = self._session.request(
                "POST" if body else "GET", url, json=body, timeout=self._timeout, allow_redirects=False
            )
        except requests.RequestException as error:
            cause = "it timed out" if "timed out" in str(error) else "the connection failed"
            raise InputError(f"no answer after {RETRIES + 1} tries: {cause}") from error
        if response.status_code != 200:
            answer = f"the server answered {response.status_code}: {summary(Exception(response.text))}"
            advice = _ADVICE_ON_PREDICTING.get(response.status_code) if body else None
            raise InputError(f"{answer}. {advice}" if advice else answer)
        return json.loads(response.content)


def remote_predictor(url: str, timeout: float = 60) -> tuple[Predictor, bool]:
    """A predictor, and whether the server's graph holds the ensemble already. `timeout` is in seconds."""
    server = _Server(url, timeout)
    with reading(server.shown, "the description of a tfspectral model"):
        (facts,) = server.predict("describe", [{"request": 0}])
        details = json.loads(facts["details"])
        camera = Camera.from_config(details["camera"])
    radius = facts["receptive_field"] // 2 if facts["receptive_field"] else None
    multiple = details.get("multiple", 1)
    with naming(server.shown):
        tile = _tile_side(camera, radius + multiple - 1 if radius else 0, facts["max_pixels"])

    def run(batch: np.ndarray) -> np.ndarray:
        shape = (*batch.shape[1:3], len(camera.wavelengths))
        contents = (base64.b64encode(picture.astype("<f4").tobytes()).decode() for picture in batch)
        with reading(server.shown, "a packed cube"):
            answers = server.predict("floats", [{"picture_bytes": {"b64": c}, "size": shape[:2]} for c in contents])
            return np.stack([_unpacked(answer).reshape(shape) for answer in answers])

    predictor = Predictor(
        run,
        camera,
        radius=radius,
        units=facts["units"],
        identity=details["identity"],
        record=details["record"],
        tile=tile,
        max_pixels=facts["max_pixels"],
        workers=2,
        multiple=multiple,
        is_on_cpu=False,
    )
    return predictor, facts["ensemble"]


def _tile_side(camera: Camera, halo: int, max_pixels: int) -> int:
    """REST sets no limit on a message, but small ones finish well within the server's 30 s."""
    pixel_bytes = 4 / 3 * max(2 * len(camera.wavelengths), 4 * camera.channels)  # As base64.
    preferred = int((0.95 * MESSAGE_BYTES / pixel_bytes) ** 0.5) - 2 * halo
    largest = int(max_pixels**0.5) - 2 * halo
    if largest < 1:
        raise InputError(f"its limit of {max_pixels} pixels is below the model's receptive field")
    return min(max(preferred, 2 * halo, 8), largest)


def _unpacked(answer: Json) -> np.ndarray:
    values = np.frombuffer(base64.b64decode(answer["cube_bytes"]["b64"]), "<f2")
    return np.multiply(values, np.float32(answer["scale"]), dtype=np.float32)

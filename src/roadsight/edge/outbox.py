"""The vehicle's queue on disk, and sending it. An upload leaves the queue only once the server has it."""

import hashlib
import ipaddress
import logging
import random
import ssl
import threading
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
from platformdirs import user_state_path

from roadsight.edge.messages import Upload
from roadsight.errors import InputError
from roadsight.files import write_bytes

log = logging.getLogger(__name__)

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 15.0
_NEVER = (400, 413, 415, 422)  # what the server will say however often it is asked


def server_url(text: str, insecure: bool = False) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip().rstrip("/") + "/")
    except httpx2.InvalidURL:
        url = httpx2.URL("")
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"the server is a URL such as https://maps.example.org:8000, not {text!r}")
    if url.scheme == "http" and not insecure and not is_loopback(url.host):
        raise InputError(
            f"plain HTTP to {url.host} would show the token and the images to the network. Use https, or --insecure"
        )
    return url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Outbox:
    """Each server has a folder of its own, so that what was meant for one never goes to another."""

    def __init__(self, url: httpx2.URL, token: str, folder: Path | None = None, authority: Path | None = None) -> None:
        if not (token.isascii() and token.isprintable() and token):
            raise InputError("set ROADSIGHT_TOKEN to the server's token")
        own = hashlib.sha256(str(url).encode()).hexdigest()[:12]
        self.folder = (folder or user_state_path("roadsight") / "outbox") / own
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.counts: Counter[str] = Counter()  # of sent and rejected
        self._client = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            verify=httpx2.create_ssl_context() if authority is None else ssl.create_default_context(cafile=authority),
            trust_env=not is_loopback(url.host),
        )

    def put(self, upload: Upload) -> None:
        write_bytes(self.folder / f"{time.time_ns():020d}-{upload.id}.upload", upload.packed(), durable=True)

    def waiting(self) -> list[Path]:
        return sorted(self.folder.glob("*.upload"))

    def deliver(self, uploads: Iterable[Upload], patience_s: float) -> None:
        """Queue these while the queue is being sent. After the last, wait so long for a dead link."""
        queued, stopped = threading.Event(), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(self._send_all, queued, stopped, patience_s)
            try:
                for upload in uploads:
                    self.put(upload)
                    if sending.done():
                        break
                queued.set()
                sending.result()
            finally:
                stopped.set()

    def _send_all(self, queued: threading.Event, stopped: threading.Event, patience_s: float) -> None:
        wait_s, failing_since = _FIRST_WAIT_S, None
        paths: list[Path] = []
        while not stopped.is_set():
            last = queued.is_set()
            if not (paths := paths or self.waiting()[::-1]):
                if last:
                    return
                queued.wait(0.05)
            elif (trouble := self._send(paths[-1])) is None:
                paths.pop()
                wait_s, failing_since = _FIRST_WAIT_S, None
            else:
                if wait_s == _FIRST_WAIT_S:
                    log.warning("The server did not take an upload (%s). Trying again.", trouble)
                failing_since = failing_since or (time.monotonic() if last else None)
                left_s = patience_s - (time.monotonic() - failing_since) if failing_since else wait_s
                if left_s <= 0:
                    return
                stopped.wait(min(wait_s * random.uniform(0.5, 1), left_s))
                wait_s = min(2 * wait_s, _LONGEST_WAIT_S)

    def _send(self, path: Path) -> str | None:
        """What went wrong, if it is worth another try."""
        try:
            upload = Upload.unpacked(path.read_bytes())
            answer = self._client.post("uploads", files={name: (name, part) for name, part in upload._asdict().items()})
        except FileNotFoundError:  # another process with the same queue has sent it
            return None
        except httpx2.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise InputError("the server's certificate is not trusted. Give its authority's with --ca") from None
            return str(error) or type(error).__name__
        if answer.status_code in (401, 403):
            raise InputError(f"the server refused the token. What is queued stays in {self.folder}")
        # A captive portal answers 200 too, but not with the upload's id.
        if answer.is_success and upload.id in answer.text:
            path.unlink(missing_ok=True)
            self.counts["sent"] += 1
        elif answer.status_code in _NEVER:
            path.replace(path.with_suffix(".rejected"))
            self.counts["rejected"] += 1
            log.warning("The server rejected %s: %a", path.with_suffix(".rejected"), answer.text[:200])
        else:
            return f"status {answer.status_code}"
        return None

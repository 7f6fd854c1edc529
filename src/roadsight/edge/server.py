"""Running the server."""

import secrets
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from filelock import FileLock, Timeout

from roadsight.edge.ledger import Ledger
from roadsight.edge.mapper import Mapper
from roadsight.errors import InputError
from roadsight.files import read_text, write_bytes


@contextmanager
def owned(folder: Path) -> Iterator[Ledger]:
    """The store in a folder, which only this user can read and only this process works on."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "lock").acquire(timeout=2)
    except Timeout:
        raise InputError(f"{folder}: another server is using it") from None
    with lock:
        yield Ledger(folder, create=True)


def stored_token(folder: Path) -> str:
    """Made once, so that vehicles need not be told again after a restart."""
    if not (path := folder / "token").exists():
        write_bytes(path, b"")
    path.chmod(0o600)
    if not (token := read_text(path, 4096).strip()):
        path.write_text(f"{(token := secrets.token_urlsafe(24))}\n")
    return token


def listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host"
        ) from None


def serve(app: FastAPI, mapper: Mapper, listener: socket.socket, tls: tuple[Path, Path] | None = None) -> None:
    """Until Ctrl-C. `tls` is a certificate and its key."""
    certificate, key = tls or (None, None)
    config = uvicorn.Config(
        app, log_level="warning", ssl_certfile=certificate, ssl_keyfile=key, ws="none", timeout_graceful_shutdown=5
    )
    try:
        config.load()
    except (ssl.SSLError, FileNotFoundError) as error:
        raise InputError(f"{certificate} and {key} are not a certificate and its key, in PEM ({error})") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stopped = threading.Event()
    worker = threading.Thread(target=mapper.work, args=(stopped,), daemon=True)
    worker.start()
    try:
        uvicorn.Server(config).run([listener])
    finally:
        stopped.set()
        worker.join(30)

"""`roadsight demo --map`: three vehicles drive a rendered street, and a server on loopback maps it."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from roadsight.edge.api import create_app
from roadsight.edge.mapper import Mapper
from roadsight.edge.outbox import Outbox, server_url
from roadsight.edge.packing import Packing, uploads
from roadsight.edge.positions import locator
from roadsight.edge.server import listening, owned
from roadsight.sources.opening import open_source
from roadsight.synthetic.drives import write_demo_drives


def build_demo_map(folder: Path) -> dict[str, int]:
    """The drives go into `input` and the store into `map`. Returns the count of frames in each state."""
    drives, token = write_demo_drives(folder / "input"), secrets.token_hex()
    with owned(folder / "map") as ledger, _running(mapper := Mapper(ledger), token) as url:
        for drive in drives:
            source, outbox = open_source(drive), Outbox(server_url(url), token, drive / "outbox")
            outbox.deliver(uploads(source, locator(source, drive, drive / "gps.csv"), Packing(drive.name)), 30)
        while mapper.step():
            pass
        return ledger.counts()


@contextmanager
def _running(mapper: Mapper, token: str) -> Iterator[str]:
    server = uvicorn.Server(uvicorn.Config(create_app(mapper, token), log_level="warning", ws="none"))
    with listening("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()

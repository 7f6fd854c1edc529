import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

pytest.importorskip("fastapi")

import httpx2
from fastapi.testclient import TestClient

from roadsight import open_source
from roadsight.edge.api import create_app
from roadsight.edge.ledger import Ledger
from roadsight.edge.mapper import Mapper
from roadsight.edge.packing import Packing, uploads
from roadsight.edge.positions import locator
from roadsight.synthetic.drives import write_demo_drives

TOKEN = "secret"
AUTHORISED = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="session")
def drives(tmp_path_factory):
    return write_demo_drives(tmp_path_factory.mktemp("drives"), 3)


@pytest.fixture(scope="session")
def passes(drives):
    """Each drive's uploads."""
    sources = [(drive, open_source(drive)) for drive in drives]
    return [list(uploads(own, locator(own, drive, drive / "gps.csv"), Packing(drive.name))) for drive, own in sources]


@pytest.fixture(scope="session")
def mapped(tmp_path_factory):
    """Makes a store, and works these uploads into it."""

    def build(batch, mapper=None, **options):
        mapper = mapper or Mapper(Ledger(tmp_path_factory.mktemp("map"), create=True), **options)
        for upload in batch:
            mapper.accept(upload)
        while mapper.step():
            pass
        return mapper

    return build


@pytest.fixture(scope="session")
def whole_map(mapped, passes):
    return mapped(sum(passes, []))


@pytest.fixture(scope="session")
def client_of():
    return lambda mapper, **options: TestClient(create_app(mapper, TOKEN, **options), headers=AUTHORISED)


@pytest.fixture(scope="session")
def changed():
    def change(upload, section=None, **values):
        meta = json.loads(upload.meta)
        (meta[section] if section else meta).update(values)
        return upload._replace(meta=json.dumps(meta).encode())

    return change


@pytest.fixture(scope="session")
def serving():
    """A real server on loopback: its process, and a client."""

    @contextmanager
    def serve(folder, *options, port=0, token=TOKEN, **client):
        command = [sys.executable, "-m", "roadsight", "serve", "--data", folder, "--port", str(port), *options]
        with subprocess.Popen(
            command, env=os.environ | {"ROADSIGHT_TOKEN": token}, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                url = next(line for line in process.stderr if "Serving" in line).split()[2].rstrip(".")
                with httpx2.Client(base_url=url, headers=AUTHORISED, trust_env=False, timeout=60, **client) as own:
                    own.get("/health")
                    yield process, own
            finally:
                process.kill()

    return serve


@pytest.fixture(scope="session")
def settled():
    def wait(client):
        deadline = time.monotonic() + 180
        while (status := client.get("/status").json())["waiting"] and time.monotonic() < deadline:
            time.sleep(0.1)
        return status

    return wait

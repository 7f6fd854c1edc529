"""Twenty clients upload while the server is killed again and again; and how many uploads a second it takes.

python benchmarks/server_load.py [--uploads 2000] [--kills 10]
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2

from roadsight.edge.files import Files
from roadsight.edge.ledger import Ledger
from roadsight.edge.messages import Calibration, Upload
from roadsight.edge.outbox import Outbox, server_url
from roadsight.edge.packing import compressed
from roadsight.edge.tiles import Tile
from roadsight.sources.images import resized
from roadsight.synthetic.demo import RIG, demo_view

TOKEN, CLIENTS = "load", 20


def made(count, size):
    """One street, at places 200 m apart with ten frames at each."""
    view = demo_view()
    images, rig = compressed(resized(view.left, size), resized(view.right, size)), RIG.for_images(*size)
    for index in range(count):
        position = {"latitude": 49 + 0.002 * (index // 10), "longitude": 9, "heading": 0}
        meta = {
            "vehicle": str(index % CLIENTS),
            "time": index,
            "position": position,
            "calibration": Calibration.of(rig).model_dump(),
        }
        yield Upload(json.dumps(meta).encode(), *images)


def start(folder, port):
    command = [sys.executable, "-m", "roadsight", "serve", "--data", folder, "--port", str(port)]
    process = subprocess.Popen(command, env=os.environ | {"ROADSIGHT_TOKEN": TOKEN}, stderr=subprocess.DEVNULL)
    while status(port) is None:
        time.sleep(0.1)
    return process


def status(port):
    try:
        return httpx2.get(
            f"http://127.0.0.1:{port}/status", headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False
        ).json()
    except httpx2.TransportError:
        return None


def queued(uploads, port, scratch):
    boxes = [Outbox(server_url(f"http://127.0.0.1:{port}"), TOKEN, scratch / str(index)) for index in range(CLIENTS)]
    for index, upload in enumerate(uploads):
        boxes[index % CLIENTS].put(upload)
    return boxes


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uploads", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=10)
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    boxes, server = queued(made(600, RIG.size), port, scratch / "large"), start(scratch / "intake", port)
    with ThreadPoolExecutor(CLIENTS) as pool:
        begun = time.perf_counter()
        list(pool.map(lambda box: box.deliver((), 60), boxes))
        print(
            f"KITTI-sized intake: {600 / (time.perf_counter() - begun):.0f} a second; {status(port)}",
            flush=True,
        )
    server.kill()
    server.wait()

    uploads = list(made(options.uploads, (311, 94)))
    boxes, server, kills = queued(uploads, port, scratch / "small"), start(scratch / "map", port), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        sending = [pool.submit(box.deliver, (), 300) for box in boxes]
        for kill in range(1, options.kills + 1):  # half of them during the intake, and half during the mapping
            key, share = ("received", 0.16 * kill) if kill <= 5 else ("fused", 0.15 * (kill - 5))
            while (now := status(port))[key] < share * len(uploads):
                time.sleep(0.05)
            server.kill()
            server.wait()
            kills.append((now["received"], now["fused"]))
            server = start(scratch / "map", port)
        [own.result() for own in sending]
    while status(port)["waiting"]:
        time.sleep(1)
    print(
        "killed at (received, fused):", kills, "\nacknowledged:", sum(box.counts["sent"] for box in boxes), status(port)
    )
    server.kill()
    ledger, most = Ledger(scratch / "map"), Counter()
    for name, *_ in ledger.tiles():
        tile = Tile.read(Files(ledger.store()), name)
        assert tile.uploads.tolist() == [upload for upload, _ in ledger.members(name)]
        assert tile.count.max(initial=0) <= len(tile.uploads)
        most |= Counter(tile.uploads.tolist())
    print("in the tiles exactly once:", sum(most[upload.id] == 1 for upload in uploads), "of", len(uploads))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))

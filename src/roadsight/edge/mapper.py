"""From waiting uploads to the map. It may be killed at any point, and goes on from what the ledger says."""

import logging
import sqlite3
import threading
from contextlib import suppress
from functools import lru_cache, partial
from time import perf_counter

import cv2
import numpy as np

from roadsight.edge.files import Files, frame_name, upload_name
from roadsight.edge.geo import projection, zone_of
from roadsight.edge.ledger import Ledger
from roadsight.edge.messages import Position, Upload
from roadsight.edge.reconstruction import Frame, Models, reconstruct
from roadsight.edge.registration import Placed, register
from roadsight.edge.runners import Local
from roadsight.edge.tiles import fuse, tiles_of
from roadsight.geometry.poses import moved

log = logging.getLogger(__name__)

_MOST_ATTEMPTS = 15  # a frame that was in hand at so many deaths of the server is taken for their cause
_RETRY_S = 3.0
STAGES = ("reconstruction", "registration", "fusion")


class Mapper:
    """With `trust_gps`, frames are fused where their positions put them, as suits an RTK receiver."""

    def __init__(
        self,
        ledger: Ledger,
        models: Models | None = None,
        runner: Local | None = None,
        store: str | None = None,
        trust_gps: bool = False,
    ) -> None:
        self.ledger, self.files = ledger, Files(ledger.store(store))
        self.seconds = dict.fromkeys(STAGES, 0.0)  # spent in each stage
        self._models, self._runner, self._trust_gps = models or Models(), runner or Local(), trust_gps
        self._read = lru_cache(maxsize=32)(partial(Frame.read, self.files))
        self._turn, self._arrived = threading.Lock(), threading.Event()

    def accept(self, upload: Upload) -> bool:
        """Whether it is new. Either way it is durable on return."""
        meta, _ = upload.checked()
        if self.ledger.describe(name := upload.id):
            return False
        self.files.write(upload_name(name), upload.packed())
        self.ledger.add(name, meta)
        self._arrived.set()
        return True

    def delete(self, upload: str) -> bool:
        """Whether there was one. It is out of the map on return."""
        with self._turn:
            found = self.ledger.delete(upload)
            self._settle()
        return found

    def step(self) -> int:
        """Work off one batch, and return its size."""
        with self._turn:
            claimed, start = self.ledger.claim(self._runner.batch), perf_counter()
            sound = [upload for upload, _, _, attempts in claimed if attempts < _MOST_ATTEMPTS]
            jobs = [(self.files.url, self._models, upload) for upload in sound]
            reasons = dict(zip(sound, self._runner.map(reconstruct, jobs), strict=True))
            reconstructed = perf_counter()
            for upload, vehicle, position, _ in claimed:
                reason = reasons.get(upload, "the server stopped each time that it was worked on")
                if reason := reason or self._place(upload, vehicle, position):
                    self.ledger.set_aside(upload, reason)
                    self.files.remove(frame_name(upload))
            registered = perf_counter()
            self._settle()
            for stage, spent in zip(STAGES, np.diff([start, reconstructed, registered, perf_counter()]), strict=True):
                self.seconds[stage] += spent
        return len(claimed)

    def work(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                self._arrived.clear()
                if not self.step():
                    self._arrived.wait(1)
                stopped.wait(0.002)  # so that a deletion gets its turn
            except Exception as error:  # the disk, the store or the cluster may come back
                log.error("Mapping is held up: %s", str(error).strip().splitlines()[-1:] or repr(error))
                stopped.wait(_RETRY_S)
                if isinstance(error, OSError):
                    with suppress(sqlite3.Error):
                        self.ledger.forgive()

    def _place(self, upload: str, vehicle: str, position: Position) -> str | None:
        frame, zone = self._read(upload), zone_of(position)
        near = [] if self._trust_gps else self.ledger.near(zone, frame.gps[:3, 3])
        try:
            pose = register(frame, vehicle, position, near, self._read)
        except (ValueError, cv2.error) as error:
            return str(error)
        places = moved(frame.hazards[:, :3], pose)[:, :2]
        hazards = [
            (*projection(zone)(east, north, inverse=True), zone, east, north, *rest)
            for (east, north), rest in zip(places.tolist(), frame.hazards[:, 3:].tolist(), strict=True)
        ]
        self.ledger.place(
            Placed(upload, vehicle, np.ascontiguousarray(pose), frame.gps), zone, tiles_of(frame, pose, zone), hazards
        )
        return None

    def _settle(self) -> None:
        if stale := self.ledger.stale():
            read = self._read if self._runner.shares_memory else None
            jobs = [(self.files.url, name, self.ledger.members(name), read) for name in stale]
            self.ledger.settle(dict(zip(stale, self._runner.map(fuse, jobs), strict=True)))
        with self.ledger.deleted() as uploads:
            for upload in uploads:
                self.files.remove(upload_name(upload))
                self.files.remove(frame_name(upload))
                self._read.cache_clear()

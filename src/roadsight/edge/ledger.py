"""What the server knows, in SQLite. An upload goes from `waiting` to `placed` to `fused`, or is `set aside`."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from roadsight.edge.messages import Meta, Position
from roadsight.edge.registration import Placed
from roadsight.edge.tiles import TILE_M, Member
from roadsight.errors import InputError

FORMAT_VERSION = 1  # of the whole store: these tables, and the files beside them
STATES = ("waiting", "placed", "fused", "set aside")
_NEAREST = 48  # the newest so many frames of each tile around are all that a new one is compared with
_TABLES = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE uploads (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, vehicle TEXT, time REAL, received REAL, position TEXT,
    state TEXT DEFAULT 'waiting', reason TEXT, attempts INTEGER DEFAULT 0, home TEXT, pose BLOB, gps BLOB);
CREATE INDEX by_state ON uploads (state, number);
CREATE INDEX by_home ON uploads (home, number);
CREATE TABLE tiles (
    name TEXT PRIMARY KEY, stale INTEGER, version INTEGER DEFAULT 0, voxels INTEGER DEFAULT 0, ground REAL);
CREATE INDEX by_stale ON tiles (stale);
CREATE TABLE members (tile TEXT, number INTEGER REFERENCES uploads ON DELETE CASCADE, PRIMARY KEY (tile, number));
CREATE INDEX by_number ON members (number);
CREATE TABLE hazards (
    number INTEGER REFERENCES uploads ON DELETE CASCADE, received REAL, longitude REAL, latitude REAL, zone INTEGER,
    east REAL, north REAL, length REAL, width REAL, height REAL, score REAL);
CREATE INDEX by_age ON hazards (received);
CREATE INDEX by_upload ON hazards (number);
CREATE TABLE deleted (id TEXT PRIMARY KEY);
CREATE TABLE counts (state TEXT PRIMARY KEY, count INTEGER);
INSERT INTO counts VALUES {", ".join(f"('{state}', 0)" for state in STATES)};
CREATE TRIGGER added AFTER INSERT ON uploads BEGIN UPDATE counts SET count = count + 1 WHERE state = NEW.state; END;
CREATE TRIGGER removed AFTER DELETE ON uploads BEGIN UPDATE counts SET count = count - 1 WHERE state = OLD.state; END;
CREATE TRIGGER changed AFTER UPDATE OF state ON uploads BEGIN
    UPDATE counts SET count = count + (state = NEW.state) - (state = OLD.state); END;
PRAGMA user_version = {FORMAT_VERSION};
"""


class Ledger:
    """Every method is one transaction, which is on the disk when it returns."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder, path = folder, folder / "ledger.sqlite"
        if not create and not path.exists():
            raise InputError(f"{folder}: there is no map here. Give the folder that `roadsight serve --data` had")
        self._turn = threading.RLock()
        try:
            self._database = sqlite3.connect(path, timeout=30, check_same_thread=False)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; "
                "PRAGMA secure_delete = ON"
            )
            if not (version := self._rows("PRAGMA user_version")[0][0]):
                self._database.executescript(f"BEGIN; {_TABLES} COMMIT;")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: {error}") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{folder}: store format {version} needs a newer Roadsight")

    def store(self, wanted: str | None = None) -> str:
        """Where the files are. That is settled when the store is made."""
        with self._transaction() as run:
            run("INSERT OR IGNORE INTO settings VALUES ('store', ?)", (wanted,))
            ((stored,),) = run("SELECT value FROM settings WHERE name = 'store'")
        if wanted and wanted != stored:
            raise InputError(f"{self.folder} keeps its files elsewhere than --store says. Leave --store out")
        return stored or str(self.folder.absolute() / "files")

    def counts(self) -> dict[str, int]:
        return dict(self._rows("SELECT state, count FROM counts"))

    def describe(self, upload: str | None = None, state: str | None = None) -> list[dict[str, Any]]:
        """One upload, or the newest hundred in a state."""
        keys = ("id", "vehicle", "time", "received", "state", "reason")
        where = "id = ?" if upload else "state = ? ORDER BY number DESC LIMIT 100"
        return [
            dict(zip(keys, row, strict=True))
            for row in self._rows(f"SELECT {', '.join(keys)} FROM uploads WHERE {where}", upload or state)
        ]

    def add(self, upload: str, meta: Meta) -> None:
        with self._transaction() as run:
            run("DELETE FROM deleted WHERE id = ?", (upload,))
            values = (upload, meta.vehicle, meta.time, time.time(), meta.position.model_dump_json())
            run("INSERT OR IGNORE INTO uploads (id, vehicle, time, received, position) VALUES (?, ?, ?, ?, ?)", values)

    def claim(self, most: int) -> list[tuple[str, str, Position, int]]:
        """The next uploads, with their vehicle, position and earlier attempts. After a crash they go one at a time."""
        with self._transaction() as run:
            rows = run(
                "SELECT id, vehicle, position, attempts FROM uploads WHERE state = 'waiting' ORDER BY number LIMIT ?",
                (most,),
            ).fetchall()
            rows = rows[:1] if rows and rows[0][3] > 1 else rows
            for row in rows:
                run("UPDATE uploads SET attempts = attempts + 1 WHERE id = ?", row[:1])
        return [
            (upload, vehicle, Position.model_validate_json(text), attempts) for upload, vehicle, text, attempts in rows
        ]

    def forgive(self) -> None:
        """Attempts that failed for want of disk or a cluster are not the frames' fault."""
        with self._transaction() as run:
            run("UPDATE uploads SET attempts = 0 WHERE state = 'waiting' AND attempts > 0")

    def set_aside(self, upload: str, reason: str) -> None:
        with self._transaction() as run:
            run("UPDATE uploads SET state = 'set aside', reason = ? WHERE id = ?", (reason[:500], upload))

    def near(self, zone: int, point: np.ndarray) -> list[Placed]:
        """Frames whose cameras stood in the nine tiles around a point, newest first."""
        query = "SELECT number, id, vehicle, pose, gps FROM uploads WHERE home = ? ORDER BY number DESC LIMIT ?"
        homes = [_home(zone, point[:2] + TILE_M * np.array([x, y])) for x in (-1, 0, 1) for y in (-1, 0, 1)]
        rows = sorted((row for home in homes for row in self._rows(query, home, _NEAREST)), reverse=True)
        return [Placed(upload, vehicle, _pose(pose), _pose(gps)) for _, upload, vehicle, pose, gps in rows]

    def place(self, placed: Placed, zone: int, tiles: Sequence[str], hazards: Sequence[Sequence[float]]) -> None:
        with self._transaction() as run:
            values = (_home(zone, placed.pose[:2, 3]), placed.pose.tobytes(), placed.gps.tobytes(), placed.upload)
            query = "UPDATE uploads SET state = 'placed', home = ?, pose = ?, gps = ? WHERE id = ?"
            for number, received in run(f"{query} RETURNING number, received", values).fetchall():
                for tile in tiles:
                    run("INSERT INTO members VALUES (?, ?)", (tile, number))
                    run("INSERT INTO tiles (name, stale) VALUES (?, 1) ON CONFLICT DO UPDATE SET stale = 1", (tile,))
                for hazard in hazards:
                    run("INSERT INTO hazards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (number, received, *hazard))

    def stale(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT name FROM tiles WHERE stale = 1")]

    def members(self, tile: str) -> list[Member]:
        rows = self._rows(
            "SELECT id, pose FROM members JOIN uploads USING (number) WHERE tile = ? ORDER BY number", tile
        )
        return [(upload, _pose(pose)) for upload, pose in rows]

    def settle(self, tiles: dict[str, tuple[int, float]]) -> None:
        """Every stale tile is up to date, with these counts of voxels and levels of ground."""
        with self._transaction() as run:
            for name, (voxels, ground) in tiles.items():
                run(
                    "UPDATE tiles SET stale = 0, version = version + 1, voxels = ?, ground = ? WHERE name = ?",
                    (voxels, ground, name),
                )
            run("UPDATE uploads SET state = 'fused' WHERE state = 'placed'")

    def tiles(self) -> list[tuple[str, int, int, float]]:
        """Name, version, voxels and level of ground."""
        return self._rows("SELECT name, version, voxels, ground FROM tiles WHERE voxels > 0 OR stale = 1 ORDER BY name")

    def delete(self, upload: str) -> bool:
        """Its files are listed in `deleted` until they are gone."""
        with self._transaction() as run:
            run(
                "UPDATE tiles SET stale = 1 "
                "WHERE name IN (SELECT tile FROM members JOIN uploads USING (number) WHERE id = ?)",
                (upload,),
            )
            run("INSERT OR IGNORE INTO deleted SELECT id FROM uploads WHERE id = ?", (upload,))
            return run("DELETE FROM uploads WHERE id = ?", (upload,)).rowcount > 0

    @contextmanager
    def deleted(self) -> Iterator[list[str]]:
        """The deleted uploads, whose files the block must remove."""
        with self._transaction() as run:
            if uploads := [upload for (upload,) in run("SELECT id FROM deleted")]:
                run("DELETE FROM deleted")
            yield uploads

    def hazards(self, since: float, area: Sequence[float]) -> list[tuple]:
        """Sightings within west, south, east and north, newest first."""
        across = "longitude BETWEEN ? AND ?" if area[0] <= area[2] else "(longitude >= ? OR longitude <= ?)"
        columns = "longitude, latitude, zone, east, north, length, width, height, score, hazards.received, time"
        query = f"SELECT {columns} FROM hazards JOIN uploads USING (number) WHERE hazards.received > ?"
        query += f" AND {across} AND latitude BETWEEN ? AND ?"
        return self._rows(
            f"{query} ORDER BY hazards.received DESC LIMIT 100000", since, area[0], area[2], area[1], area[3]
        )

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._turn:
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self._turn, self._database:
            yield self._database.execute


def _home(zone: int, point: np.ndarray) -> str:
    return f"{zone}_{int(point[0] // TILE_M)}_{int(point[1] // TILE_M)}"


def _pose(content: bytes) -> np.ndarray:
    return np.frombuffer(content, "<f8").reshape(4, 4)

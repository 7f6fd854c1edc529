"""A bag's topics and messages. One that was cut off has no index, and is read from its start as far as it is whole."""

import bz2
import io
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from roadsight.errors import InputError

Record = tuple[str, str, bytes]  # topic, type, and the serialised message


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self.cut_off, self._indexed = path, False, True
        self.topics: dict[str, str] = {}  # the type of each
        self.counts: Counter[str] = Counter()
        store = get_typestore(Stores.ROS1_NOETIC if path.suffix == ".bag" else Stores.LATEST)
        self._deserialise = store.deserialize_ros1 if path.suffix == ".bag" else store.deserialize_cdr
        try:
            with self._reader() as reader:
                found = [(link.topic, link.msgtype, link.msgcount) for link in reader.connections]
        except Exception:  # each storage format and compressor raises its own
            self._indexed = False
            found = [(topic, kind, 1) for topic, kind, _ in self._records(None)]
        for topic, kind, count in found:
            if count:
                self.topics[topic] = kind
                self.counts[topic] += count
        if not self.topics:
            raise InputError(
                f"{path}: {'this is no bag, or it holds no whole message' if path.exists() else 'no such file'}"
            )

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        try:
            for topic, kind, content in self._records(topics):
                yield topic, self._deserialise(content, kind)
        except Exception:
            self.cut_off = True

    def _reader(self) -> AnyReader:
        return AnyReader([self.path], default_typestore=get_typestore(Stores.LATEST))

    def _records(self, topics: Collection[str] | None) -> Iterator[Record]:
        if self._indexed:
            with self._reader() as reader:
                for link, _, content in reader.messages(
                    [link for link in reader.connections if link.topic in (topics or ())]
                ):
                    yield link.topic, link.msgtype, content
            return
        files = sorted(self.path.iterdir(), key=lambda p: (len(p.name), p)) if self.path.is_dir() else [self.path]
        self.cut_off |= self.path.suffix == ".bag"
        try:
            for file in (file for file in files if file.suffix in _SCANNERS):
                yield from (record for record in _SCANNERS[file.suffix](file) if topics is None or record[0] in topics)
        except Exception:
            self.cut_off = True


def _scan_mcap(path: Path) -> Iterator[Record]:
    kinds, channels = {}, {}
    with path.open("rb") as file:
        for record in StreamReader(file, record_size_limit=path.stat().st_size).records:
            if isinstance(record, Schema):
                kinds[record.id] = record.name
            elif isinstance(record, Channel):
                channels[record.id] = record.topic, kinds.get(record.schema_id, "")
            elif isinstance(record, Message):
                yield *channels[record.channel_id], record.data


def _scan_sqlite(path: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        database.execute(
            "PRAGMA writable_schema = ON"
        )  # only this makes SQLite open a file shorter than its header says
        topics = {number: (name, kind) for number, name, kind in database.execute("SELECT id, name, type FROM topics")}
        for number, content in database.execute("SELECT topic_id, data FROM messages"):
            yield *topics[number], content


def _scan_ros1(path: Path) -> Iterator[Record]:
    links: dict[bytes, tuple[str, str]] = {}
    with path.open("rb") as file:
        if file.readline(32) == b"#ROSBAG V2.0\n":
            yield from _ros1_records(file, links)


def _ros1_records(file: BinaryIO, links: dict[bytes, tuple[str, str]]) -> Iterator[Record]:
    """A record is a header and data, each led by its length. A plain chunk's data is just more records."""
    while header := _fields(_block(file)):
        if header[b"op"] == b"\x05" and header[b"compression"] == b"none":
            file.read(4)
            continue
        content = _block(file)
        if header[b"op"] == b"\x05":
            unpack = bz2.decompress if header[b"compression"] == b"bz2" else lz4.frame.decompress
            yield from _ros1_records(io.BytesIO(unpack(content)), links)
        elif header[b"op"] == b"\x07":
            links[header[b"conn"]] = header[b"topic"].decode(), _fields(content)[b"type"].decode().replace("/", "/msg/")
        elif header[b"op"] == b"\x02":
            yield *links[header[b"conn"]], content


def _block(file: BinaryIO) -> bytes:
    length = struct.unpack("<I", file.read(4) or bytes(4))[0]
    if len(content := file.read(length)) < length:
        raise EOFError
    return content


def _fields(content: bytes) -> dict[bytes, bytes]:
    file = io.BytesIO(content)
    return dict(field.split(b"=", 1) for field in iter(lambda: _block(file), b""))


_SCANNERS = {".mcap": _scan_mcap, ".db3": _scan_sqlite, ".bag": _scan_ros1}

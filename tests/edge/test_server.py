import errno
import io
import json
import re
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from roadsight.edge.files import Files
from roadsight.edge.outbox import Outbox, server_url


def send(client, upload):
    return client.post("/uploads", files={name: (f"../../{name}", part) for name, part in upload._asdict().items()})


@pytest.fixture
def mapper(mapped):
    return mapped([])


def test_every_route_but_health_and_the_viewer_needs_the_token(mapper, client_of):
    client = client_of(mapper)
    described = client.get("/openapi.json").json()
    assert "latitude" in described["components"]["schemas"]["Position"]["properties"]
    routes = [(method, re.sub("{.*}", "0" * 32, path)) for path, own in described["paths"].items() for method in own]
    for header in ("", "Bearer wrong", "secret", "Bearer secre"):
        client.headers["Authorization"] = header
        codes = {path: client.request(method, path).status_code for method, path in [*routes, ("get", "/openapi.json")]}
        assert len(codes) >= 9
        assert {path for path, code in codes.items() if code != 401} == {"/health"}
        assert [client.get(path).status_code for path in ("/", "/viewer.js")] == [200, 200]


def test_uploads_are_idempotent_and_a_full_queue_answers_429(mapper, client_of, passes):
    client, (first, second, third) = client_of(mapper, most_waiting=2), passes[0]
    assert [send(client, own).status_code for own in (first, first, second, third, first)] == [201, 200, 201, 429, 200]
    assert client.get("/status").json() == {"received": 2, "fused": 0, "waiting": 2, "set_aside": 0}
    assert 'roadsight_answers_total{code="429"} 1.0' in client.get("/metrics").text
    assert 'roadsight_frames{state="waiting"} 2.0' in client.get("/metrics").text


@pytest.mark.parametrize(
    ("section", "values", "field"),
    [
        ("position", {"latitude": float("nan")}, "position.latitude"),
        ("position", {"latitude": 91}, "position.latitude"),
        ("position", {"latitude": 0, "longitude": 0}, "position.latitude"),
        ("position", {"altitude": 1e9}, "position.altitude"),
        ("calibration", {"baseline_m": -0.5}, "calibration.baseline_m"),
        ("calibration", {"fx": 0}, "calibration.fx"),
        ("calibration", {"cx": 9000}, "calibration"),
        (None, {"vehicle": "x" * 999}, "vehicle"),
    ],
)
def test_a_bad_field_is_named(section, values, field, mapper, client_of, passes, changed):
    answer = send(client_of(mapper), changed(passes[0][0], section, **values))
    assert (answer.status_code, answer.json()["detail"].partition(":")[0]) == (422, f"meta.{field}")
    assert mapper.ledger.counts()["waiting"] == 0


def test_bad_images_and_bodies(mapper, client_of, passes):
    client, good = client_of(mapper), passes[0][0]
    Image.new("1", (8000, 6000)).save(huge := io.BytesIO(), "PNG")
    assert re.match("left: .*40 megapixels", send(client, good._replace(left=huge.getvalue())).json()["detail"])
    assert send(client, good._replace(right=b"text")).json()["detail"].startswith("right:")
    assert client.post("/uploads", files={"meta": good.meta, "left": good.left}).json()["detail"].startswith("right:")
    assert send(client, good._replace(left=bytes(65 << 20))).status_code == 413
    chunks = iter([b'--a\r\nContent-Disposition: form-data; name="left"; filename="a"\r\n\r\n', bytes(65 << 20)])
    assert (
        client.post("/uploads", content=chunks, headers={"content-type": "multipart/form-data; boundary=a"}).status_code
        == 413
    )


def test_a_full_disk_refuses_new_uploads_and_keeps_the_old(mapper, client_of, passes, monkeypatch):
    client, (first, second, _) = client_of(mapper), passes[0]
    send(client, first)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert [send(client, own).status_code for own in (second, first)] == [507, 200]
        with pytest.raises(OSError, match="No space"):
            mapper.step()
    with monkeypatch.context() as patch:
        patch.setattr(Files, "is_full", lambda _: True)
        assert send(client, second).status_code == 507
    mapper.step()
    assert client.get("/status").json() == {"received": 1, "fused": 1, "waiting": 0, "set_aside": 0}
    assert not list(mapper.ledger.folder.rglob("*.part"))


def test_a_dead_link_and_a_killed_server_lose_nothing(cli, drives, passes, serving, settled, tmp_path, monkeypatch):
    monkeypatch.setenv("ROADSIGHT_TOKEN", "secret")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ("--server", url := f"http://127.0.0.1:{port}", "--queue", tmp_path / "queue", "--json")
    status, out, _ = cli("upload", drives[0], "--gps", drives[0] / "gps.csv", "--patience", 0, *options)
    assert (status, json.loads(out)["queued"]) == (1, 3)

    with ThreadPoolExecutor(1) as pool:
        with serving(tmp_path / "map", port=port) as (_, client):
            monkeypatch.setenv("ROADSIGHT_TOKEN", "wrong")
            assert "refused the token" in cli("upload", *options)[2]
            monkeypatch.setenv("ROADSIGHT_TOKEN", "secret")
            assert cli("upload", *options)[0] == 0
            assert "another server" in cli("serve", "--data", tmp_path / "map", "--port", 0)[2]
        sending = pool.submit(Outbox(server_url(url), "secret", tmp_path / "other").deliver, passes[1], 60)
        with serving(tmp_path / "map", port=port) as (_, client):
            sending.result()
            assert settled(client) == {"received": 6, "fused": 6, "waiting": 0, "set_aside": 0}


def test_plain_http_stays_on_loopback(cli, tmp_path):
    assert "--insecure" in cli("upload", "--server", "http://maps.invalid:8000", "--queue", tmp_path)[2]
    assert "--tls" in cli("serve", "--host", "maps.invalid", "--data", tmp_path / "map")[2]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_tls_and_a_token_that_the_server_makes(serving, passes, tmp_path):
    files = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    with serving(tmp_path / "map", "--tls", *files, token="", verify=ssl.create_default_context(cafile=files[0])) as (
        _,
        client,
    ):
        token, url = tmp_path / "map" / "token", server_url(str(client.base_url))
        assert (token.stat().st_mode & 0o077, client.get("/status").status_code) == (0, 401)
        with pytest.raises(ValueError, match="not trusted"):
            Outbox(url, token.read_text().strip(), tmp_path).deliver(passes[0][:1], 1)
        (outbox := Outbox(url, token.read_text().strip(), tmp_path, files[0])).deliver((), 10)
        assert outbox.counts == {"sent": 1}


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_draws_the_map_and_keeps_names_as_text(mapped, passes, changed, serving, tmp_path):
    broken = changed(passes[0][0]._replace(left=passes[0][0].right), vehicle="<img src=x>")
    mapper = mapped([*passes[1], broken])
    flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --virtual-time-budget=8000 --dump-dom"
    with serving(mapper.ledger.folder) as (_, client):
        assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
        command = [
            "chromium",
            *flags.split(),
            f"--user-data-dir={tmp_path}",
            f"{client.base_url}/#token=secret&colour=height",
        ]
        page = subprocess.run(command, capture_output=True, text=True, timeout=90).stdout
        tiles = len(client.get("/tiles").json()["tiles"])
    assert f'data-drawn="{tiles}"' in page
    assert '<dd id="fused">3</dd>' in page
    assert '<span id="count">1</span>' in page
    assert "&lt;img src=x&gt;: the left and right views are the same image" in page

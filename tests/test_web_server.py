"""The server of `clscope debug --web`: its access control, and its errors for bad requests."""

import http.client
import json
import os
import socket
from pathlib import Path

import pytest
from web_page import Server

SAMPLES = Path(__file__).parent / "debugging"
PATHS = ["/", "/page.js", "/page.css", "/icon.svg", "/licences.txt", "/state"]


@pytest.fixture(scope="module")
def server(binary):
    server = Server(binary, "--no-open", "tiled.sim", cwd=SAMPLES)
    yield server
    assert server.interrupt() == 0
    assert "panicked" not in server.said


def request(server, target, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("GET" if body is None else "POST", target, body, headers)
    response = connection.getresponse()
    response.body = response.read()
    return response


def call(server, body):
    return json.loads(request(server, f"/call?{server.query}", json.dumps(body)).body)


def stop(server):
    state = {"version": 0, "stop": None}
    while not state["stop"]:
        state = json.loads(request(server, f"/state?{server.query}&after={state['version']}").body)
    return state["stop"]


def test_every_route_needs_the_token(server):
    for path in PATHS:
        assert request(server, f"{path}?{server.query}").status == 200
    for query in ["", "?token=", f"?{server.query[:-1]}", f"?{server.query}0", "?ticket="]:
        assert {request(server, path + query).status for path in [*PATHS, "/other"]} == {401}
        assert request(server, f"/call{query}", '"Kill"').status == 401
    policy = request(server, f"/?{server.query}").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "example.com"}, 403),
        ({"Host": "localhost.example.com"}, 403),
        ({"Host": "example.com@localhost"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
    ],
)
def test_a_tunnel_is_let_in_and_a_foreign_site_is_not(server, headers, status):
    assert request(server, f"/?{server.query}", **headers).status == status


def test_it_listens_only_on_loopback(server):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [
        row[1] for row in rows if row[1].endswith(f":{server.port:04X}") and row[3] == "0A"
    ]
    assert listening == [f"0100007F:{server.port:04X}"]


def test_bad_requests_get_errors(server):
    epoch, target = stop(server)["epoch"], f"/call?{server.query}"
    for body, status in [("{", 400), ('"Nothing"', 400), ("[" * 9999, 400), (" " * 66_000, 413)]:
        assert request(server, target, body).status == status
    with socket.create_connection(("127.0.0.1", server.port)) as raw:
        raw.sendall(b"\xff nonsense\r\n\r\n")
        assert raw.recv(99).startswith(b"HTTP/1.1 400")

    def ask(question):
        return {"Ask": {"epoch": epoch, "frame": 0, "question": question}}

    address = call(server, ask("Buffers"))["value"]["Buffers"][0]["address"]
    window = {"first": 0, "pitch": 4, "width": 4, "height": 4, "step": 1, "end": 16}
    parts = {"address": address, "stride": 4, "bytes": 4, "float": None}
    huge = 2**64 - 1
    for body in [
        {"Source": "tiled.sim"},
        {"ToLaunch": 7},
        {"ToSite": {"finding": 0, "site": 0}},
        {"Go": {"epoch": epoch + 1, "motion": "Continue"}},
        {"Go": {"epoch": epoch, "motion": {"Switch": [huge]}}},
        ask({"WorkItemGrid": ["Line", window | {"step": 0}]}),
        ask({"WorkItemGrid": ["Line", window | {"height": 2**40}]}),
        ask({"WorkItemGrid": [{"Value": "1 +"}, window]}),
        ask({"MemoryGrid": [parts, window | {"first": huge}]}),
        ask({"MemoryGrid": [parts | {"stride": 0}, window]}),
        ask({"MemoryGrid": [parts | {"address": 8}, window]}),
        ask({"History": {"address": huge, "bytes": huge}}),
    ]:
        assert "error" in call(server, body), body
    assert call(server, ask({"MemoryGrid": [parts | {"stride": huge}, window | {"step": huge}]}))[
        "value"
    ]
    assert "can't be changed" in str(call(server, ask({"Inspect": ["(scale = 1) + 1"]})))
    assert stop(server)["epoch"] == epoch


def test_the_browser_gets_an_address_that_works_once(binary, write, tmp_path):
    os.mkfifo(tmp_path / "opened")
    browser = write("browser", f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    server = Server(binary, "tiled.sim", cwd=SAMPLES, env={"BROWSER": str(browser)})
    target = (tmp_path / "opened").read_text().strip().split(str(server.port), 1)[1]
    first, second = request(server, target), request(server, target)
    assert server.interrupt() == 0
    assert server.query not in target
    assert (first.status, first.headers["Location"]) == (303, f"/?{server.query}")
    assert second.status == 401


def test_a_port_that_is_taken(binary, run, server):
    result = run(binary, "debug", "--web", "--port", server.port, "tiled.sim", cwd=SAMPLES)
    assert result.status == 2 and f"cannot listen on port {server.port}" in result.stderr

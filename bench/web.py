#!/usr/bin/env python3
"""Time what the page of `clscope debug --web` asks for, with a million work-items and 256 MB.

The stop is in the middle of the launch, and the windows are as large as the page makes them. Each
figure is the median of five calls.
"""

import argparse
import http.client
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

KERNEL = """\
kernel void k(global float *big) {
    int x = get_global_id(0), y = get_global_id(1);
    int index = (y * 1024 + x) * 64;
    float sum = big[index] + x;
    sum += y;
    sum *= 2;
    big[index] = sum;
}
"""
LAUNCH = "k.cl k 1024 1024 1 16 16 1 <size=268435456 fill=1>"
MIDDLE = 512 * 1024 + 512


class Page:
    def __init__(self, port: int, query: str) -> None:
        self.connection, self.query = http.client.HTTPConnection("127.0.0.1", port), query
        self.version = self.epoch = self.fetched = 0
        self.await_stop()

    def request(self, target: str, body: object = None) -> Any:
        method, sent = ("POST", json.dumps(body).encode()) if body else ("GET", None)
        self.connection.request(method, target, sent)
        text = self.connection.getresponse().read()
        self.fetched += len(text)
        answer = json.loads(text)
        assert "error" not in answer, answer
        return answer

    def await_stop(self) -> None:
        while True:
            state = self.request(f"/state?{self.query}&after={self.version}")
            assert state["is_alive"], "the program has ended"
            self.version = state["version"]
            if state["stop"] and state["stop"]["epoch"] != self.epoch:
                self.epoch = state["stop"]["epoch"]
                return

    def go(self, motion: object) -> None:
        self.request(f"/call?{self.query}", {"Go": {"epoch": self.epoch, "motion": motion}})
        self.await_stop()

    def ask(self, question: object) -> Any:
        body = {"Ask": {"epoch": self.epoch, "frame": 0, "question": question}}
        return self.request(f"/call?{self.query}", body)["value"]


def square(first: int, pitch: int, side: int, step: int) -> dict[str, int]:
    size = {"width": side, "height": side, "step": step}
    return {"first": first, "pitch": pitch, "end": pitch * pitch, **size}


def measure(page: Page) -> None:
    page.go({"Switch": [512, 512]})
    for _ in range(3):
        page.go({"Step": "Over"})
    address = page.ask("Buffers")["Buffers"][0]["address"]
    parts = {"address": address, "stride": 4, "bytes": 4, "float": 4}

    def step_both_ways() -> None:
        page.go({"Step": "Over"})
        page.go({"ReverseStep": "Over"})

    def work_item_grid(first: int, side: int, step: int) -> Callable[[], object]:
        return lambda: page.ask(
            {"WorkItemGrid": [{"Value": "sum"}, square(first, 1024, side, step)]}
        )

    def memory_grid(side: int, step: int) -> Callable[[], object]:
        return lambda: page.ask({"MemoryGrid": [parts, square(0, 8192, side, step)]})

    actions: dict[str, Callable[[], object]] = {
        "A step, and a step back": step_both_ways,
        "The grid of one group": work_item_grid(MIDDLE, 16, 1),
        "The grid of 128 x 128 work-items around it": work_item_grid(MIDDLE - 64 * 1025, 128, 1),
        "The grid of the whole launch": work_item_grid(0, 1024, 8),
        "A heat map of 200 x 200 elements": memory_grid(200, 1),
        "A heat map of the whole buffer": memory_grid(8192, 41),
        "The accesses of a cell": lambda: page.ask({"History": {"address": address, "bytes": 4}}),
    }
    for name, action in actions.items():
        times = []
        for _ in range(5):
            began, page.fetched = time.perf_counter(), 0
            action()
            times.append(time.perf_counter() - began)
        print(f"{name:48}{1000 * statistics.median(times):8.1f} ms{page.fetched / 1024:8.1f} KB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", default="target/release/clscope")
    command = [parser.parse_args().clscope, "debug", "--web", "--no-open"]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "k.cl").write_text(KERNEL)
        Path(scratch, "k.sim").write_text(LAUNCH)
        command.append(f"{scratch}/k.sim")
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                address = re.search(r":(\d+)/\?(\S+)", server.stderr.readline())
                assert address, "the server did not start"
                measure(Page(int(address[1]), address[2]))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

"""Serves wheels on loopback by ranges, as a distant host would, and counts what it sends."""

from __future__ import annotations

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote


class WheelServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, delay: float = 0) -> None:
        """`delay` is added to each request, in seconds."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.delay = delay
        self.files: dict[str, Path] = {}
        self.sent: list[int] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def url_of(self, wheel: Path) -> str:
        self.files[wheel.name] = wheel
        return f"http://127.0.0.1:{self.server_port}/{quote(wheel.name)}"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: WheelServer

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        time.sleep(self.server.delay)
        path = self.server.files[unquote(self.path[1:])]
        size = path.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        first, end = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        self.server.sent.append(end - first)
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Range", f"bytes {first}-{end - 1}/{size}")
        self.send_header("Content-Length", str(end - first))
        self.end_headers()
        with path.open("rb") as file:
            self.connection.sendfile(file, first, end - first)

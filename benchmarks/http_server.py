"""A slow file server on this computer, which serves ranges of bytes as object stores do."""

import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit


class FileServer(ThreadingHTTPServer):
    """``with FileServer(folder) as server:`` offers the folder's files below ``server.url``."""

    request_queue_size = 256

    def __init__(self, folder: Path, delay: float = 0.0) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.folder, self.delay = folder, delay
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sent: list[tuple[str, int, int]] = []  # each reply's file, first byte and length

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: "Request") -> None:
        file = self.folder / request.name
        if ".." in Path(request.name).parts or not file.is_file():
            return request.reply(404)
        size = file.stat().st_size
        start, stop, headers = 0, size, {"Accept-Ranges": "bytes"}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            start, stop = int(span[1]), min(int(span[2]) + 1, size)
            if start >= size:
                return request.reply(416)
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        request.begin(206 if span else 200, stop - start, headers)
        if request.command != "HEAD":
            self.sent.append((request.name, start, stop - start))
            self.send_range(request, file, start, stop - start)

    def send_range(self, request: "Request", file: Path, start: int, length: int) -> None:
        with file.open("rb") as stream:
            request.connection.sendfile(stream, start, length)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FileServer

    @property
    def name(self) -> str:
        return unquote(urlsplit(self.path).path).lstrip("/")

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        time.sleep(self.server.delay)
        self.server.answer(self)

    do_HEAD = do_POST = do_GET

    def begin(self, status: int, length: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(length), **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status: int, body: bytes = b"") -> None:
        self.begin(status, len(body), {"Content-Type": "application/json"})
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass

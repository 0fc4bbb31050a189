# SPDX-License-Identifier: GPL-2.0
"""What shop.py and prices.py share."""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SHOP_PORT = int(os.environ.get("SHOP_PORT", 8080))
PRICES_PORT = int(os.environ.get("PRICES_PORT", 8081))
REPLY = b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nok\n"


def serve(port: int, handler: type[BaseHTTPRequestHandler]) -> None:
    """Listens on the loopback, goes into the background and prints its pid."""
    server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    if pid := os.fork():
        print(pid)
        return
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    server.serve_forever()

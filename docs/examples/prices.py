#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""The server that shop.py calls. Each answer takes 40 ms."""

import time
from http.server import BaseHTTPRequestHandler

from background import PRICES_PORT, REPLY, serve


def look_up_price() -> None:
    time.sleep(0.04)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        look_up_price()
        self.wfile.write(REPLY)


serve(PRICES_PORT, Handler)

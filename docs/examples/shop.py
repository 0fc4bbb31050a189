#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""shop.py [--fixed]: the slow server of docs/walkthroughs.md."""

import http.client
import sys
import threading
from http.server import BaseHTTPRequestHandler

from background import PRICES_PORT, REPLY, SHOP_PORT, serve

stock_lock = threading.Lock()
sold: list[bytes] = []


def fetch_price() -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", PRICES_PORT)
    connection.request("GET", "/price")
    return connection.getresponse().read()


def buy() -> None:
    with stock_lock:
        sold.append(fetch_price())


def buy_fixed() -> None:
    price = fetch_price()
    with stock_lock:
        sold.append(price)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if "--fixed" in sys.argv:
            buy_fixed()
        else:
            buy()
        self.wfile.write(REPLY)


serve(SHOP_PORT, Handler)

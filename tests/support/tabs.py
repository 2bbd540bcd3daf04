"""An open page without a browser: its socket, acknowledged and reopened as the page's script does."""

import contextlib
import json
import threading

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect


class Tab(threading.Thread):
    def __init__(self, port, cookie, path):
        super().__init__(daemon=True)
        self.address, self.cookie, self.path = f"127.0.0.1:{port}", cookie, path
        self.regions, self.pushes, self.drops, self.is_open = {}, 0, 0, True
        self.start()

    def run(self):
        options = {"origin": f"http://{self.address}", "additional_headers": {"Cookie": self.cookie}, "proxy": None}
        while self.is_open:
            with (
                contextlib.suppress(OSError, WebSocketException),
                connect(f"ws://{self.address}/live{self.path}", max_size=None, **options) as socket,
            ):
                for pushed in map(json.loads, socket):
                    if pushed:
                        self.regions[pushed["id"]] = pushed["html"]
                        self.pushes += 1
                        socket.send("shown")
            self.drops += 1
            threading.Event().wait(0.3)

    def shows(self, text):
        return text in self.regions.get("main", "")

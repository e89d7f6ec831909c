import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PAGES = 6
ROOT = Path(__file__).parents[2]


class Shop(BaseHTTPRequestHandler):
    """`/` links to the products `/0` to `/5`."""

    def do_GET(self):
        name = self.path.strip("/")
        links = "".join(f'<a href="/{number}">more</a>' for number in range(PAGES))
        body = (f"<h1>Café {name}</h1>" if name else links).encode()
        self.send_response(404 if name == "robots.txt" else 200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture(scope="session")
def site():
    with Server(("127.0.0.1", 0), Shop) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def python(site):
    """Runs Python in a folder, with the site's address in $SITE."""
    environment = os.environ | {"SITE": site, "PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1"}

    def run(folder, *arguments, status=0):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=90)
        done.log = done.stderr.decode()
        assert done.returncode == status, done.log[-3000:]
        return done

    return run


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait

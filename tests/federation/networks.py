"""What stands between a site and its SuperLink, on loopback."""

import contextlib
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "fed.example.test"  # only the proxy knows where this is


@contextlib.contextmanager
def forward_proxy(port):
    """Tunnel to HOST:port, which is on loopback, and forbid the rest.

    Yields the variables that name the proxy, and a list of what it was asked for.
    """
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            if self.path != f"{HOST}:{port}":
                return self.send_error(403)
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        variables = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], url)
        try:
            yield variables | {"no_proxy": "", "NO_PROXY": ""}, asked
        finally:
            server.shutdown()

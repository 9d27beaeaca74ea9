"""These servers run on loopback, and answer as a test says."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


@contextmanager
def http_server(answer):
    """`answer` gets each request, and gives a status, a body and perhaps headers, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
            request = SimpleNamespace(method=self.command, path=url.path, query=parse_qs(url.query))
            request.headers, request.json = self.headers, json.loads(body or "null")
            server.requests.append(request)
            if given := answer(request):
                status, body, headers = (*given, {})[:3]
                self.send_response(status)
                for name, value in ({"content-type": "application/json"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def socket_server(talk, refuse=lambda request: None):
    """`talk` gets each connection and its request, unless `refuse` gives a status for that request."""

    def parsed(request):
        url = urlsplit(request.path)
        return SimpleNamespace(path=url.path, query=parse_qs(url.query), headers=request.headers)

    def admit(connection, request):
        server.requests.append(parsed(request))
        return (status := refuse(parsed(request))) and connection.respond(status, "")

    def handle(connection):
        with suppress(ConnectionClosed):
            talk(connection, parsed(connection.request))

    with serve(handle, "127.0.0.1", 0, process_request=admit, compression=None) as server:
        server.requests, server.url = [], f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        Thread(target=server.serve_forever, daemon=True).start()
        yield server

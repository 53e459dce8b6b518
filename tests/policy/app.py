"""An app that knows nothing of Weirgate. `/call?URL` fetches URL through the proxy that `x-proxy` names."""

import os
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        body = b"ok"
        if path == "/call":
            proxy = urllib.request.ProxyHandler({"http": self.headers["x-proxy"]})
            body = urllib.request.build_opener(proxy).open(query).read()
        self.send_response(500 if path == "/fail" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


os.environ.pop("no_proxy", None)
server = Server(("127.0.0.1", 0), Handler)
print("listening on", server.server_address[1], flush=True)
server.serve_forever()

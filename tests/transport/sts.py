"""A stand-in for AWS's Security Token Service, on loopback."""

import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs


class Sts:
    """Lets anyone assume a role, for so short a time that each use must renew it."""

    def __init__(self):
        self.session_names = []
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.session_names = self.session_names
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        [action], names = form["Action"], self.server.session_names
        names += form["RoleSessionName"]
        expires = datetime.now(UTC) + timedelta(minutes=5)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            f"<{action}Response><{action}Result><Credentials>"
            f"<AccessKeyId>ASSUMED{len(names)}</AccessKeyId>"
            "<SecretAccessKey>made-up</SecretAccessKey><SessionToken>made-up</SessionToken>"
            f"<Expiration>{expires.isoformat()}</Expiration>"
            f"</Credentials></{action}Result></{action}Response>".encode()
        )

    def log_message(self, *_):
        pass

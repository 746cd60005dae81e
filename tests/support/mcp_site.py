"""An MCP server over HTTP, on loopback. It wants the bearer token `t0p`."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from .mcp_server import TOOLS, answer


class Site(BaseHTTPRequestHandler):
    """A server of the handshake era, with sessions, that is its own authorization server."""

    def log_message(self, *_):
        pass

    def reply(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content_type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        site, (path, _, query) = self.server, self.path.partition("?")
        if "oauth-protected-resource" in path:
            self.reply(200, {"resource": site.url, "authorization_servers": [site.origin]})
        elif "oauth-authorization-server" in path:
            ends = ["authorization", "token", *["registration"] * site.registers]
            facts = {f"{end}_endpoint": f"{site.origin}/{end}" for end in ends}
            facts |= {"issuer": site.origin, "response_types_supported": ["code"]}
            self.reply(200, facts | {"code_challenge_methods_supported": ["S256"]})
        elif path == "/authorization":
            site.asked = dict(parse_qsl(query))
            back = urlencode({"code": "the-code", "state": site.asked["state"]})
            self.reply(302, location=f"{site.asked['redirect_uri']}?{back}")
        else:
            self.reply(405)

    def do_POST(self):
        site, body = self.server, self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/registration":
            self.reply(201, json.loads(body) | {"client_id": "registered"})
        elif self.path == "/token":
            self.issue(dict(parse_qsl(body)))
        elif site.session is None:
            self.close_connection = True
        elif self.headers["authorization"] != f"Bearer {site.token}":
            where = f"{site.origin}/.well-known/oauth-protected-resource/mcp"
            self.reply(401, www_authenticate=f'Bearer resource_metadata="{where}"')
        elif self.headers["mcp-session-id"] not in (None, site.session):
            self.reply(404)
        else:
            message = json.loads(body)
            session = {"mcp_session_id": site.session} if message["method"] == "initialize" else {}
            reply = answer(message, {}, TOOLS)
            self.reply(200 if reply else 202, reply, **session)

    def issue(self, form):
        proof = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proven = (
            base64.urlsafe_b64encode(proof).decode()[:-1] == self.server.asked["code_challenge"]
        )
        if proven or form.get("refresh_token") == "again":
            token = {"access_token": self.server.token, "refresh_token": "again"}
            self.reply(200, token | {"token_type": "Bearer", "expires_in": 3600})
        else:
            self.reply(400, {"error": "invalid_grant"})


@contextmanager
def mcp_site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        site.origin = f"http://127.0.0.1:{site.server_port}"
        site.url, site.token, site.session, site.registers = f"{site.origin}/mcp", "t0p", "1", True
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        yield site
        site.shutdown()

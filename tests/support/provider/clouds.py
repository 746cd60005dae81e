"""The strict mock as each cloud serves it, and dummy credentials that lead only to it.

`CloudMock("bedrock", replies)` takes that cloud's path and body, and then judges the request as
the vendor's. `sent` has the requests as they came. It is also Google's token endpoint, at /token.
"""

import json
import re
import struct
from base64 import b64encode
from dataclasses import replace
from urllib.parse import unquote
from zlib import crc32

from .server import PATHS, MockProvider, _Handler
from .streams import events_for

TOKEN = "dummy-token-from-the-mock"
# What each takes: the path after its origin, and the base URL's part of that.
_ROUTES = {
    "bedrock": (r"/model/(?P<model>[^/]+)/invoke-with-response-stream", ""),
    "mantle": (r"/anthropic/v1/messages", "/anthropic"),
    "vertex": (
        r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/"
        r"(?P<model>[^/]+):streamRawPredict",
        "/v1",
    ),
    "foundry": (r"/anthropic/v1/messages", "/anthropic"),
    "azure": (r"/openai/v1/responses", "/openai/v1"),
}
# Without these, a library that finds no credentials would ask the machine's metadata service.
NO_METADATA = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
}


class CloudMock(MockProvider):
    def __init__(self, cloud, replies):
        super().__init__("responses" if cloud == "azure" else "anthropic", replies)
        self.cloud, self.sent, self.tokens_given = cloud, [], 0
        self.origin = f"http://127.0.0.1:{self.port}"
        self.base_url = self.origin + _ROUTES[cloud][1]
        # As a proxy it forwards nothing, so whatever a library tries, no other host is reached.
        proxies = {"http_proxy": self.origin, "https_proxy": self.origin, "no_proxy": "127.0.0.1"}
        self.flags, self.env = [], NO_METADATA | proxies
        self._server.RequestHandlerClass = _CloudHandler

    def answer(self, request):
        if request.path == "/token":
            self.tokens_given += 1
            return {
                "status": 200,
                "body": json.dumps({"access_token": TOKEN, "expires_in": 3600}),
            }, 0
        self.sent.append(replace(request, json=json.loads(request.body)))
        route = re.fullmatch(_ROUTES[self.cloud][0], request.path.partition("?")[0])
        body = json.loads(request.body)
        if not route:
            return self._reject({"message": f"no path {request.path}"}), 0
        if self.cloud in ("bedrock", "vertex"):
            extra = body.keys() & ({"model", "stream"} if self.cloud == "bedrock" else {"model"})
            if extra or not body.pop("anthropic_version", None):
                return self._reject({"message": f"no anthropic_version, or has {extra}"}), 0
            body = {"model": unquote(route["model"]), "stream": self.cloud == "bedrock"} | body
            request.headers = request.headers | {"anthropic-version": "in the body"}
        request.path, request.body = PATHS[self.format], json.dumps(body).encode()
        return super().answer(request)

    def google_credentials(self, folder):
        """A file of credentials whose token comes from this mock. Returns the variables."""
        from cryptography.hazmat.primitives import serialization as forms
        from cryptography.hazmat.primitives.asymmetric import rsa

        key = rsa.generate_private_key(65537, 2048).private_bytes(
            forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
        )
        account = {"type": "service_account", "client_email": "dummy@example.invalid"}
        account |= {"project_id": "dummy", "private_key": key.decode()}
        account |= {"token_uri": f"{self.origin}/token"}
        (folder / "google.json").write_text(json.dumps(account))
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(folder / "google.json")}


class _CloudHandler(_Handler):
    def _stream(self, request, reply, serial):
        """`exception` in a reply is Bedrock's (type, message), half way through the stream."""
        if self.server.mock.cloud != "bedrock":
            return super()._stream(request, reply, serial)
        events = events_for("anthropic", request.json, reply, serial, request.usage)
        frames = [chunk_frame(data) for e in events for data in re.findall(rb"data: (.*)", e)]
        if "exception" in reply:
            frames[len(frames) // 2 :] = [exception_frame(*reply["exception"])]
        data = reply.get("raw") or b"".join(frames)
        self.send_response(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        return self.wfile.write(data)


def chunk_frame(event):
    headers = {":message-type": "event", ":event-type": "chunk"}
    return _frame(headers, {"bytes": b64encode(event).decode(), "p": "abcdefgh"})


def exception_frame(kind, message):
    return _frame({":message-type": "exception", ":exception-type": kind}, {"message": message})


def _frame(headers, payload):
    """Two lengths and their checksum, the headers as strings, the payload, and a checksum."""
    fields = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    start = struct.pack(">II", 16 + len(fields) + len(body), len(fields))
    whole = start + struct.pack(">I", crc32(start)) + fields + body
    return whole + struct.pack(">I", crc32(whole))

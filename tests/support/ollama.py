"""The mock provider with Ollama's own routes, answered as Ollama 0.24 answers them."""

import json

from support.provider import MockProvider

WEIGHTS = {"family": "llama", "parameter_size": "8B", "quantization_level": "Q4_K_M"}


class MockOllama(MockProvider):
    """`answers` has the JSON for each path, and `asked` the paths that were asked for."""

    def __init__(self, replies, context_length=4_096, capabilities=("completion", "tools")):
        super().__init__("chat", replies, model="ollama/coder")
        self.env, self.asked = {}, []
        self.loaded = {"name": "coder:latest", "context_length": context_length, "details": WEIGHTS}
        sizes = {"general.architecture": "llama", "llama.context_length": 131_072}
        self.answers = {
            "/v1/models": {"data": [{"id": "coder:latest", "owned_by": "library"}]},
            "/api/ps": {"models": []},
            "/api/show": {"capabilities": capabilities, "model_info": sizes, "details": WEIGHTS},
            "/api/generate": {"done": True, "done_reason": "load"},
        }
        mock = self

        class Handler(self._server.RequestHandlerClass):
            def do_POST(self):
                if self.path.startswith("/v1/"):
                    return super().do_POST()
                assert json.loads(self.rfile.read(int(self.headers["content-length"])))["model"]
                if self.path == "/api/generate":
                    mock.answers["/api/ps"] = {"models": [mock.loaded]}
                return self.do_GET()

            def do_GET(self):
                path = self.path.partition("?")[0]
                mock.asked.append(path)
                body = json.dumps(mock.answers.get(path, "not found")).encode()
                self.send_response(200 if path in mock.answers else 404)
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        self._server.RequestHandlerClass = Handler

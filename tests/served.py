"""A running editor, spoken to as its page does."""

import http.client
import json
import signal
import subprocess
from urllib.parse import urlsplit

from support import BINARY


class Served:
    def __init__(self, path, options=("--no-browser",), **more):
        self.process = subprocess.Popen(
            [BINARY, "view", path, *options],
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **more,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:")
        self.port, self.root = urlsplit(self.url).port, urlsplit(self.url).path

    def request(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()

    def call(self, route, **request):
        status, body = self.request("POST", f"{self.root}api/{route}", json.dumps(request))
        answer = json.loads(body)
        assert status == (422 if isinstance(answer, dict) and "error" in answer else 200)
        return answer

"""Looks at a running pipeline through --metrics."""

import http.client
import json
import re

from program import wait_until

# Markup, a terminal's codes, and what ends a label or a line of metrics.
ODD_NAME = '</td><b><img alt "owned">\\"\n\x1b[2J é'
TONES = {
    "name": "in",
    "type": "signal_source",
    "sample_rate": 1e6,
    "center_frequency": 1e8,
    "tones": [250e3],
    "noise": 0.01,
}


class Site:
    def __init__(self, process):
        self.port = None
        while self.port is None:
            line = process.stderr.readline().decode()
            assert line, "it never served"
            if found := re.search(r"serving metrics at http://127.0.0.1:(\d+)/", line):
                self.port = int(found[1])

    def ask(self, path, method="GET"):
        """Returns the status and the body."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def report(self):
        return json.loads(self.ask("/report")[1])

    def metrics(self):
        lines = self.ask("/metrics")[1].split("\n")[:-1]
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}

    def await_flow(self):
        wait_until(lambda: "latency_s" in self.report())
        return self

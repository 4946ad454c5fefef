"""Sparkplug B payloads by way of npm's sparkplug-payload, which shares no code with trimtab."""

import json
import subprocess

from tests.support.node_packages import node_command


class Codec:
    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(node_command("sparkplug.js"), text=True, **pipes)
        self.encode()  # waits until it has started
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=30)

    def _ask(self, question):
        print(json.dumps(question), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def encode(self, *metrics, **fields):
        return bytes.fromhex(self._ask({"timestamp": 1_772_366_400_000, "metrics": metrics, **fields}))

    def decode(self, data):
        """The payload, with its metrics by name."""
        payload = self._ask(data.hex())
        return payload | {"metrics": {metric["name"]: metric for metric in payload["metrics"]}}


def metric(name, value, type="Double", **more):
    """A whole number for `name` is an alias."""
    return {"alias" if isinstance(name, int) else "name": name, "type": type, "value": value, **more}

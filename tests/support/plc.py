"""An OPC UA server that plays the PLC: asyncua's, or node-opcua as an independent one.

The server takes orders as lines of JSON. Each tag has a twin in another namespace that holds `DECOY`,
so that a client which mistakes the namespace is caught.
"""

import json
import math
import queue
import subprocess
import sys
import tempfile
import threading
from datetime import datetime
from pathlib import Path

from tests.support.node_packages import node_command
from tests.support.peer import Peer
from tests.support.waiting import free_port

KINDS = ("asyncua", "node-opcua")
DECOY = 77


def _portable(value):
    if isinstance(value, datetime):
        return value.isoformat()
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


class Plc(Peer):
    """`tags` maps names to a value (a Double) or to (type, value).

    Options, which may be changed before a restart: `max_nodes` (in one call), `hide_limits`, `max_sessions`,
    `swapped` (namespaces), `clock_offset` (seconds), `users` ({name: password}), and for an encrypted server
    `certificate`, `private_key` and `trusted` (the one client certificate that it accepts).
    """

    def __init__(self, tags, kind="asyncua", **options):
        self.kind, self.options = kind, options
        self.port = free_port()
        self.url = f"opc.tcp://127.0.0.1:{self.port}"
        self._tags, self._writes = {}, []
        self._lock = threading.Lock()
        for name, tag in tags.items():
            self.add(name, *reversed(tag)) if isinstance(tag, tuple) else self.add(name, tag)

    @staticmethod
    def node(name):
        return f"nsu=urn:plc;s={name}"

    def start(self):
        script = str(Path(__file__).with_name("plc_server.py"))
        command = [sys.executable, "-P", script] if self.kind == "asyncua" else node_command("plc_server.js")
        self._folder = tempfile.TemporaryDirectory(prefix="trimtab-plc-")
        self._answers, self._output = queue.Queue(), []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, text=True, cwd=self._folder.name, **pipes)
        threading.Thread(target=self._listen, args=(self.process, self._answers), daemon=True).start()
        self._order("start", port=self.port, tags=list(self._tags.values()), **self.options)

    def stop(self, gently=False):
        if process := self.process:
            super().stop(gently)
            process.stdin.close()
            self._folder.cleanup()

    def _listen(self, process, answers):
        with process.stdout:
            for line in process.stdout:
                if line.startswith('{"write"'):
                    self._writes.append(json.loads(line)["write"])
                elif line.startswith('{"answer"'):
                    answers.put(json.loads(line))
                else:
                    self._output.append(line)
        answers.put(None)

    def _order(self, order, **details):
        with self._lock:
            print(json.dumps({"order": order, **details}, default=str), file=self.process.stdin, flush=True)
            reply = self._answers.get(timeout=180)
        assert reply, f"the {self.kind} server ended:\n{''.join(self._output[-30:])}"
        return reply["answer"]

    def add(self, name, value, type="Double", writable=True):
        self._tags[name] = {"name": name, "type": type, "value": _portable(value), "writable": writable}
        if self.process:
            self._order("add", **self._tags[name])

    def remove(self, name):
        del self._tags[name]
        self._order("remove", name=name)

    def set(self, name, value, type=None, status="Good", age=0):
        """A new `type` replaces the node. `age` is that of its source timestamp, in seconds."""
        if type and type != self._tags[name]["type"]:
            self.remove(name)
            self.add(name, value, type)
        self._tags[name].update(value=_portable(value), status=status, age=age)
        if self.process:
            self._order("set", **self._tags[name])

    def get(self, name):
        return self._order("get", name=name)

    def refuse(self, name, refused=True):
        """Makes writes to the tag fail, or work again."""
        self._tags[name]["writable"] = not refused
        self._order("access", **self._tags[name])

    def swap_namespaces(self):
        """asyncua's server does it under its clients' feet; node-opcua needs a restart for it."""
        self.options["swapped"] = not self.options.get("swapped")
        self._order("swap") if self.kind == "asyncua" else self.restart()

    def sessions(self):
        return self._order("sessions")

    def write_log(self):
        """Every write that clients asked for: name, value, type, accepted, decoy, bare (no status or time)."""
        if self.process and not self.is_frozen:
            self.sessions()  # its answer comes behind all the writes so far
        return list(self._writes)

    def writes(self, name=None):
        """The accepted writes in order: (name, value) pairs, or the values of one tag."""
        pairs = [(write["name"], write["value"]) for write in self.write_log() if write["accepted"]]
        return pairs if name is None else [value for written, value in pairs if written == name]

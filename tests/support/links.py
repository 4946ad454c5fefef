"""Links that run for the length of a `with` block, and certificates for them."""

import asyncio
import contextlib
import json

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from tests.support.waiting import eventually
from trimtab.links.certificates import make_certificate
from trimtab.links.mqtt.link import MqttLink
from trimtab.links.opcua.link import OpcUaLink
from trimtab.links.settings import MqttSettings, OpcUaSettings


@contextlib.asynccontextmanager
async def running(link, wait=True):
    task = asyncio.create_task(link.run())
    try:
        if wait:
            await eventually(lambda: link.state.up)
        yield link
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


def opcua_link(url, **settings):
    security = {} if "certificate" in settings else {"security": "none"}
    return OpcUaLink("plc", OpcUaSettings.model_validate({"url": url, **security, **settings}))


class RecordingLink(MqttLink):
    """The link of a site `kiln1` with one sensor, `lime`. It keeps what a service would be given."""

    def __init__(self, port, sources=None, **settings):
        self.updates, self.labs, self.disk_is_full = [], [], False
        settings = MqttSettings.model_validate({"port": port, **settings})
        super().__init__(settings, "kiln1", self.updates.extend, self._store)
        self.configure(sources or {}, ["lime"])

    async def _store(self, sensor, payload):
        if self.disk_is_full:
            raise OSError("disk full")
        self.labs.append((sensor, json.loads(payload)))
        return {"id": json.loads(payload).get("id"), "status": "accepted", "reason": None}

    def seen(self, tag):
        """Each value of the tag so far, or its fault."""
        return [u.faults.get(tag, u.values[tag]) for u in self.updates if tag in u.values]

    def latest(self, tag):
        return next(reversed(self.seen(tag)), None)

    def warnings(self):
        return "\n".join(self.status()["warnings"])


async def until_heard(link, client, topic, tag, value):
    """Repeats a value, as a plant does, until the link has it."""
    await eventually(lambda: client.publish(topic, value) or link.latest(tag) == value)


def write_certificate(folder, name, days=3650, host="localhost"):
    """Writes NAME.der, NAME.pem (the same certificate) and NAME.key. Returns their paths."""
    der, key = make_certificate(name, days, host)
    pem = x509.load_der_x509_certificate(der).public_bytes(Encoding.PEM)
    paths = [folder / f"{name}.{ending}" for ending in ("der", "pem", "key")]
    for path, content in zip(paths, (der, pem, key), strict=True):
        path.write_bytes(content)
    return paths

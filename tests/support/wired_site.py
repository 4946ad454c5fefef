"""`trimtab run` in real time, wired through proxies to both kinds of PLC and to Mosquitto.

There are three sensors, each named after the link that it reads through, so that a fault in one link
shows what the other two do meanwhile.
"""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import yaml

from tests.support.commissioning import USUAL, train_free_lime
from tests.support.mosquitto import Mosquitto
from tests.support.mqtt_client import MqttClient
from tests.support.plc import KINDS, Plc
from tests.support.proxy import Proxy
from tests.support.site import Gateway
from tests.support.waiting import wait_until

SCAN = 0.2  # seconds
SENSORS = (*KINDS, "mqtt")
OUTPUTS = {"value": ("Float", 0), "quality": ("Int16", 0), "heartbeat": ("Byte", 0)}


def at_once(action, things):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(action, things))


class WiredSite(contextlib.ExitStack):
    """The PLCs and the broker are not started with the service: see `start_peers`."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.path = folder, folder / "site.yaml"
        self.plcs = {kind: Plc(USUAL | OUTPUTS, kind, max_nodes=2, max_sessions=5) for kind in KINDS}
        self.broker = Mosquitto(folder, acl="topic readwrite #\n", extra="max_queued_messages 100000")
        self.peers = {**self.plcs, "mqtt": self.broker}
        self.sending = dict(USUAL)  # what the plant publishes, again and again
        self.client = None

    def __enter__(self):
        for name in SENSORS:
            train_free_lime(self.folder / name, f"{name}_")
        self.proxies = {name: self.enter_context(Proxy(peer.port)) for name, peer in self.peers.items()}
        for peer in self.peers.values():
            self.callback(peer.stop)
        self.settings = self._settings()
        self.path.write_text(yaml.safe_dump(self.settings))
        self.gateway = self.enter_context(Gateway(self.path))
        return self

    def _settings(self):
        tags = {f"mqtt_{name}": {"mqtt": f"plant/{name}"} for name in USUAL}
        sensors = {name: {"model": f"{name}/free_lime", "scan": f"{SCAN}s"} for name in SENSORS}
        servers = {}
        for kind in KINDS:
            servers[kind] = {"url": f"opc.tcp://127.0.0.1:{self.proxies[kind].port}", "security": "none"}
            tags |= {f"{kind}_{name}": {"opcua": kind, "node": Plc.node(name)} for name in USUAL}
            write = {"opcua": kind, "limits": [0, 6], **{role: Plc.node(role) for role in OUTPUTS}}
            sensors[kind] |= {"mode": "active", "write": write}
        broker = {"port": self.proxies["mqtt"].port, "max_rate": 1000}
        return {
            "name": "kiln1",
            "state_dir": "state",
            "mqtt": broker,
            "opcua": servers,
            "tags": tags,
            "sensors": sensors,
        }

    def start_peers(self):
        at_once(lambda peer: peer.start(), self.peers.values())
        self.client = self.enter_context(MqttClient(self.broker.port, subscribe="trimtab/#"))
        done = threading.Event()
        threading.Thread(target=self._play_the_plant, args=(done,), daemon=True).start()
        self.callback(done.set)

    def _play_the_plant(self, done):
        while not done.wait(SCAN):
            for name, payload in list(self.sending.items()):
                self.client.publish(f"plant/{name}", payload() if callable(payload) else payload)

    def reload(self):
        self.path.write_text(yaml.safe_dump(self.settings))
        self.gateway.ask("reload")

    def status(self):
        return self.gateway.status()

    def sensor(self, name):
        return self.status()["sensors"][name]

    def faults(self, name):
        """By the tag's name in the PLC."""
        return {
            tag["name"].removeprefix(f"{name}_"): tag["fault"]
            for tag in self.sensor(name)["inputs"]
            if tag["fault"]
        }

    def link(self, name):
        return self.status()["links"][name]

    def wait_for(self, quality, names=SENSORS, timeout=60):
        """Returns the seconds until all these sensors had that quality."""
        start = time.monotonic()

        def predictions():
            sensors = self.status()["sensors"]
            return {name: sensors[name]["prediction"] or {} for name in names}

        try:
            wait_until(lambda: all(p.get("quality") == quality for p in predictions().values()), timeout)
        except AssertionError:
            raise AssertionError(f"not {quality}: {predictions()}\n{self.gateway.log()[-3000:]}") from None
        return time.monotonic() - start

    def wait_for_scans(self, name, count=3):
        before = self.sensor(name)["scans"]
        wait_until(lambda: self.sensor(name)["scans"] >= before + count)

    def predictions(self, name):
        return self.client.received(f"trimtab/kiln1/{name}/prediction")


def outage(site, fault, names):
    """Each fault as a pair of functions: one that starts it in these links, and one that ends it."""
    parts, begin, end = {
        "restart": (site.peers, "stop", "start"),
        "freeze": (site.peers, "freeze", "thaw"),
        "cut": (site.proxies, "cut", "mend"),
    }[fault]
    return [
        lambda step=step: at_once(lambda name: getattr(parts[name], step)(), names) for step in (begin, end)
    ]

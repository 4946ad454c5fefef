"""The real service controls the simulated kiln through a real OPC UA server, in lock-step with its clock."""

import asyncio
import shutil

import numpy as np
import pytest
import yaml

from tests.support.control import KILN_BUNDLE
from tests.support.mosquitto import Mosquitto
from tests.support.mqtt_client import MqttClient
from tests.support.plc import Plc
from tests.support.proxy import Proxy
from tests.support.waiting import eventually
from trimtab.service.clock import SteppedClock
from trimtab.service.service import Service
from trimtab.site.load import load_site
from trimtab.times import HOUR, SECOND
from trimtab_training.dynamics.electric_kiln import PERIOD, ElectricKiln

TAGS = {"Temperature": 750.0, "Setpoint": 750.0, "Power": 50.0, "Enable": ("Boolean", True)}
WRITTEN = {"Move": ("Float", 0.0), "Beat": ("Int16", 0)}
STEP = 10  # the rate limit, in one period


class Bench:
    """Plays the PLC's program: it takes a move only while the heartbeat advances."""

    def __init__(self, folder, plc, proxy, broker):
        self.path, self.plc, self.proxy, self.broker = folder / "site.yaml", plc, proxy, broker
        self.kiln, self.clock = ElectricKiln(2), SteppedClock(480_000 * HOUR)
        shutil.copytree(KILN_BUNDLE, folder / "kiln")

    def write_site(self, **keys):
        write = {"opcua": "plc", "value": Plc.node("Move"), "heartbeat": Plc.node("Beat")}
        write |= {"limits": [10, 90], "rate_limit": {"change": 20, "per": "1min"}}
        tags = dict(zip(("measurement", "setpoint", "actuator", "enable"), TAGS, strict=True))
        site = {
            "name": "lab",
            "mqtt": {"host": "127.0.0.1", "port": self.broker.port},
            "opcua": {"plc": {"url": f"opc.tcp://127.0.0.1:{self.proxy.port}", "security": "none"}},
            "tags": {name: {"opcua": "plc", "node": Plc.node(name)} for name in TAGS},
            "controllers": {"heat": {"model": "kiln", **tags, "write": write, **keys}},
        }
        self.path.write_text(yaml.safe_dump(site))

    async def start(self, **keys):
        self.write_site(**keys)
        self.service = Service(load_site(self.path), self.clock)
        self.task = asyncio.create_task(self.service.run())
        await eventually(lambda: self.task.done() or self.service.ready.is_set())
        await self.connected()

    async def stop(self):
        self.service.stop()
        await asyncio.wait_for(self.task, 60)

    async def connected(self, wanted=True):
        await eventually(
            lambda: all(link["connected"] for link in self.service.status()["links"].values()) == wanted
        )

    @property
    def status(self):
        return self.service.status()["controllers"]["heat"]

    async def scan(self, **tags):
        for name, value in tags.items():
            self.plc.set(name, value)
        await self.clock.advance(SECOND)
        return self.status["state"]

    async def run(self, periods, load=0.0):
        for _ in range(periods):
            self.plc.set("Temperature", float(self.kiln.measure()[0]))
            self.plc.set("Power", float(self.kiln.power[0]))
            beat = self.plc.get("Beat")
            await self.clock.advance(PERIOD)
            alive = self.plc.get("Beat") != beat
            self.kiln.advance(np.array([self.plc.get("Move")]) if alive else self.kiln.power, load)

    async def assert_holds_until_handed_over(self, reason):
        writes = len(self.plc.writes())
        for _ in range(3):
            assert await self.scan() == "holding"
        assert reason in self.status["reasons"]
        assert await self.scan(Enable=False) == "off"
        assert len(self.plc.writes()) == writes
        assert await self.scan(Enable=True, Power=47.0) == "controlling"
        assert self.plc.writes()[writes] == ("Move", 47.0)


@pytest.fixture
async def bench(tmp_path):
    with Plc(TAGS | WRITTEN) as plc, Proxy(plc.port) as proxy, Mosquitto(tmp_path) as broker:
        bench = Bench(tmp_path, plc, proxy, broker)
        yield bench
        await bench.stop()


async def test_the_loop_closes_over_opc_ua(bench):
    with MqttClient(bench.broker.port) as client:
        await bench.start(mode="active")
        await bench.assert_holds_until_handed_over("restarted")
        bench.kiln.power = np.array([47.0])
        bench.plc.set("Setpoint", 770.0)
        await bench.run(20)
        assert bench.kiln.temperature[0] == pytest.approx(770, abs=1.5)
        await bench.run(35, load=10)
        assert bench.kiln.temperature[0] == pytest.approx(770, abs=1.5)

        moves = np.array(bench.plc.writes("Move"))
        assert len(moves) == 1 + 55  # the hand-over, and one in each period
        assert np.abs(np.diff(moves)).max() == pytest.approx(STEP, abs=1e-4)
        assert 10 <= moves.min() < moves.max() <= 90
        await eventually(lambda: client.last("trimtab/lab/heat/control")["time"] == bench.status["time"])
        message = client.last("trimtab/lab/heat/control")
        assert (message["state"], message["setpoint"]) == ("controlling", 770)
        assert message["move"] == pytest.approx(moves[-1], abs=1e-4)
        assert any("Now controlling" in event["text"] for event in client.received("trimtab/lab/heat/events"))


async def test_each_fault_stops_all_writes_until_the_operator_hands_over_again(bench):
    await bench.start(mode="active")
    await bench.assert_holds_until_handed_over("restarted")

    for tag, value, reason in (
        ("Temperature", 750.0, "measurement_failed"),
        ("Enable", True, "enable_unreadable"),
    ):
        bench.plc.set(tag, value, status="BadSensorFailure")
        assert await bench.scan() != "controlling"
        assert any(problem.startswith("heat: ") for problem in bench.service.status()["problems"])
        bench.plc.set(tag, value)
        await bench.assert_holds_until_handed_over(reason)

    bench.proxy.cut()  # and mended with no scan in between
    await bench.connected(False)
    bench.proxy.mend()
    await bench.connected()
    await bench.assert_holds_until_handed_over("link_lost")

    bench.plc.refuse("Move")
    await bench.run(2)
    bench.plc.refuse("Move", False)
    await bench.assert_holds_until_handed_over("write_failed")

    await bench.stop()
    await bench.start(mode="active")
    await bench.assert_holds_until_handed_over("restarted")


async def test_by_default_it_only_proposes_and_a_reload_to_active_holds(bench):
    await bench.start()
    await bench.scan(Enable=False)
    await bench.scan(Enable=True, Setpoint=800.0)
    await bench.run(2)
    assert (bench.status["state"], bench.status["move"]) == (
        "shadow",
        pytest.approx(bench.kiln.power[0] + STEP),
    )
    assert bench.plc.write_log() == []

    bench.write_site(mode="active")
    await bench.service.request("reload")
    await bench.assert_holds_until_handed_over("restarted")

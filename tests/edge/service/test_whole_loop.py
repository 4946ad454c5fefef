"""The service as a process, with Mosquitto and an OPC UA server, driven by its commands."""

import json
import subprocess
import sys
import time

import pytest

from tests.support.mqtt_client import MqttClient
from tests.support.plc import Plc
from tests.support.records import mill_bundle
from tests.support.site import OUTPUT_TAGS, SENSOR, USUAL, Gateway, trimtab, write_site, writing
from tests.support.waiting import wait_until
from trimtab.models.lab_windows import read_queue
from trimtab.times import format_time

TOPIC = f"trimtab/mill/{SENSOR}"
PREDICTION, LAB, ACK = f"{TOPIC}/prediction", f"{TOPIC}/lab", f"{TOPIC}/lab/ack"


def send_lab(client, lab):
    count = len(client.received(ACK))
    client.publish(LAB, lab, qos=1)
    return wait_until(lambda: client.received(ACK)[count:])[0]


def test_from_tags_to_the_plc_and_back_through_labs(tmp_path, broker):
    with Plc(USUAL | OUTPUT_TAGS) as plc, MqttClient(broker.port) as client:
        tags = {name: {"opcua": "plc", "node": plc.node(name)} for name in USUAL}
        tags["temp"] = {"mqtt": "plant/temp", "scale": 0.1, "stale_after": "1h"}
        site = write_site(tmp_path, broker.port, plc, {"scan": "100ms", **writing(plc)}, tags=tags)
        assert "not running" in trimtab("status", site, exit_code=3)
        with Gateway(site) as gateway:
            assert client.wait_for(PREDICTION, lambda p: "failed:temp" in p["reasons"])["quality"] != "good"
            assert client.wait_for("trimtab/mill/status", lambda s: s["links"] == {"plc": "up", "mqtt": "up"})

            def settle(temp):
                client.publish("plant/temp", temp * 10, qos=1)
                wait_until(lambda: gateway.sensor()["inputs"][-1]["value"] == pytest.approx(temp))
                client.clear()
                return wait_until(lambda: client.received(PREDICTION)[3:])[-1]

            cold, hot = settle(880), settle(920)
            assert hot["value"] - cold["value"] > 1
            assert set(hot) == {"time", "value", "low", "high", "quality", "reasons", "member", "model"}
            wait_until(lambda: plc.get("V") == pytest.approx(hot["value"], abs=0.01) and plc.get("Q") == 64)

            lab = {"id": "L1", "sample_time": hot["time"], "value": hot["value"] + 0.2}
            bias = gateway.sensor()["bias"]
            assert send_lab(client, lab)["status"] == "accepted"
            assert (raised := gateway.sensor()["bias"]) > bias
            assert send_lab(client, lab) == {"id": "L1", "status": "duplicate", "reason": None}
            assert gateway.sensor()["bias"] == raised
            assert send_lab(client, lab | {"value": hot["value"] - 0.2})["status"] == "corrected"
            assert gateway.sensor()["bias"] == pytest.approx(2 * bias - raised)

            shown = trimtab("status", site)
            assert f"{SENSOR}: " in shown and "link plc: up" in shown and "warming_up" in shown
            assert (
                json.loads(trimtab("status", site, "--json"))["sensors"][SENSOR]["labs"]["counts"][
                    "duplicate"
                ]
                == 1
            )
            assert [lab["id"] for lab in json.loads(trimtab("lab", "list", site, "--json"))] == ["L1"]
            trace = json.loads(trimtab("audit", site, "--at", hot["time"], "--json"))
            assert (trace["value"], trace["model"], trace["mode"]) == (hot["value"], hot["model"], "active")
            assert trace["inputs"] == pytest.approx(USUAL | {"temp": 920})
            gateway.stop()
        assert plc.get("Q") == 0 and plc.get("V") > 5
        assert client.wait_for("trimtab/mill/status", lambda status: status["state"] == "offline")


def test_the_commands(tmp_path, broker):
    folder = tmp_path / ("long" * 30)  # too long for a socket's address
    folder.mkdir()
    mill_bundle(labs=300).save(folder / "new")
    old, new = mill_bundle().manifest.id, mill_bundle(labs=300).manifest.id
    with Plc(USUAL) as plc, Gateway(site := write_site(folder, None, plc, {"scan": "100ms"})) as gateway:
        wait_until(lambda: (gateway.sensor()["prediction"] or {}).get("value"))
        assert (folder / "state" / "control.sock").stat().st_mode & 0o777 == 0o660
        assert "another trimtab is already running" in trimtab("run", site, exit_code=1)

        now = format_time(int(time.time() * 1000))
        assert "accepted" in trimtab("lab", "add", site, "--sample-time", now, "--value", 10.1)
        assert "lab limits" in trimtab("lab", "add", site, "--sample-time", now, "--value", 1e9, exit_code=1)
        assert "Did you mean 'lime'?" in trimtab("model", "promote", site, "--sensor", "lim", exit_code=1)
        trimtab("queue", "export", site, "--out", folder / "queue.npz")
        assert read_queue(folder / "queue.npz").values.tolist() == [10.1]
        (folder / "labs.csv").write_text(f"sample_time;value\n{now};10,1\n2020-01-01T00:00:00Z;9,5\n")
        assert json.loads(trimtab("lab", "import", site, folder / "labs.csv", "--json"))["counts"] == {
            "duplicate": 1,
            "accepted": 1,
        }
        assert "undone" in trimtab("lab", "withdraw", site, now)

        assert "candidate" in trimtab("model", "install", site, folder / "new", "--shadow")
        assert f"candidate  {new}" in trimtab("status", site)
        trimtab("model", "promote", site)
        trimtab("model", "rollback", site)
        (folder / "new" / "model.onnx").write_bytes(b"cut short")
        refusal = trimtab("model", "install", site, folder / "new", exit_code=1)
        assert str(folder / "new" / "model.onnx") in refusal and f"{old} keeps running" in refusal
        roles = {model["id"]: model["role"] for model in json.loads(trimtab("model", "list", site, "--json"))}
        assert roles == {old: "live", new: "retired"}

        assert "lime" in trimtab("tag", "out", site, "spare")
        site.write_text(site.read_text().replace("100ms", "200ms"))
        assert trimtab("reload", site) == "sensors.lime: scan changed.\n"
        gateway.stop()
    trail = trimtab("audit", site)
    for change in (
        "mode is shadow",
        "added by command",
        "withdrawn",
        "promoted",
        "rolled back",
        "spare is out",
        "scan changed",
    ):
        assert change in trail


def test_a_bad_site_file_does_not_ask_for_a_restart(site):
    site.write_text(site.read_text().replace("  temp:", "  temperature:"))
    assert "line 3: tags: lime reads 'temp', which is not here" in trimtab("run", site, exit_code=78)


def test_status_stays_clear_of_the_slow_imports():
    code = "import sys, trimtab.cli, trimtab.commands.status; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=60
    ).stdout.split()
    assert "trimtab.service.client" in modules
    assert not {"numpy", "pydantic", "asyncio"} & set(modules)

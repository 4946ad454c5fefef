import json
import stat
import threading

import pytest

from tests.support.commissioning import USUAL, train_free_lime, trimtab
from tests.support.links import write_certificate
from tests.support.mosquitto import Mosquitto
from tests.support.mqtt_client import MqttClient
from tests.support.plc import KINDS, Plc
from tests.support.site import Gateway
from tests.support.waiting import free_port, wait_until

TAGS = {
    "KilnSpeed": 3.5,
    "InletTemp": 850.0,
    "MealFeed": ("Float", 120.0),
    "FreeLime": ("Float", 0),
    "FreeLimeQuality": ("Int16", 0),
    "FreeLimeBeat": ("UInt16", 0),
    "Recipe": ("String", "\x1b[2Jgrey"),
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return train_free_lime(tmp_path_factory.mktemp("model"))


def edit(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


def needs_attention(folder, *options, exit_code=1):
    findings = json.loads(trimtab(folder, "check", "site.yaml", "--json", *options, exit_code=exit_code))[
        "findings"
    ]
    return {f["subject"]: f"{f['level']}: {f['text']}" for f in findings if f["level"] != "ok"}


@pytest.mark.parametrize("kind", KINDS)
def test_browse_lists_and_searches(tmp_path, kind):
    with Plc(TAGS | {f"Spare{i}": 0.0 for i in range(300)}, kind, max_nodes=50) as plc:
        plc.refuse("InletTemp")
        found = json.loads(trimtab(tmp_path, "browse", plc.url, "URN:PLC", "inl*mp", "--json"))
        listing = trimtab(tmp_path, "browse", plc.url, "urn:plc", "--limit", 10)
        assert plc.sessions() == 0
    ((node, _, *facts),) = (tag.values() for tag in found["tags"])
    assert (node, facts) == (plc.node("InletTemp"), ["Double", False, 850, None])
    assert "and 297 more" in listing
    assert "\x1b" not in listing


def test_from_a_bundle_to_an_encrypted_write_with_one_edited_file(tmp_path, bundle):
    _, certificate, key = write_certificate(tmp_path, "plc", host="127.0.0.1")
    keys = {"certificate": certificate, "private_key": key}
    with Plc(TAGS, "node-opcua", **keys) as plc:
        assert "Compare this thumbprint" in trimtab(tmp_path, "certificate", "--server", plc.url)
        assert stat.S_IMODE((tmp_path / "pki/trimtab.key").stat().st_mode) == 0o600
        assert "trusted clients" in trimtab(tmp_path, "init", bundle, "--opcua", plc.url, exit_code=1)
        plc.options["trusted"] = tmp_path / "pki/trimtab.der"
        plc.restart()
        trimtab(tmp_path, "init", bundle, "--opcua", plc.url)
        edit(
            tmp_path / "site.yaml",
            ("mode: shadow", "mode: active"),
            ("page: {}", f"page: {{port: {free_port()}}}"),
        )
        assert needs_attention(tmp_path, exit_code=0) == {}
        assert plc.write_log() == []
        assert not (tmp_path / "state").exists()
        with Gateway(tmp_path / "site.yaml"):
            assert wait_until(lambda: plc.writes("FreeLime"), 90)[0] == pytest.approx(1.5, abs=0.1)


def test_a_changed_server_certificate_is_taken_only_by_its_thumbprint(tmp_path):
    _, certificate, key = write_certificate(tmp_path, "plc", host="127.0.0.1")
    (tmp_path / "pki").mkdir()
    write_certificate(tmp_path / "pki", "server")
    with Plc({}, "node-opcua", certificate=certificate, private_key=key) as plc:
        refusal = trimtab(tmp_path, "certificate", "--server", plc.url, exit_code=1)
        own = (tmp_path / "pki/trimtab.der").read_bytes()
        trimtab(tmp_path, "certificate", "--server", plc.url, "--thumbprint", "00", exit_code=1)
        thumbprint = refusal.split("with thumbprint ")[1].split(".")[0]
        trimtab(tmp_path, "certificate", "--server", plc.url, "--thumbprint", thumbprint.lower())
    assert (tmp_path / "pki/server.der").read_bytes() == (tmp_path / "plc.der").read_bytes()
    assert (tmp_path / "pki/trimtab.der").read_bytes() == own
    trimtab(tmp_path, "certificate", "--renew")
    assert (
        (tmp_path / "pki/trimtab.der.old").read_bytes() == own != (tmp_path / "pki/trimtab.der").read_bytes()
    )


def test_check_names_each_mistake(tmp_path, bundle):
    with Plc(TAGS, clock_offset=-3600) as plc:
        plc.remove("MealFeed")
        plc.add("FT300", 120.0)
        assert "Replace each CHOOSE" in trimtab(tmp_path, "init", bundle, "--opcua", plc.url)
        assert "left alone" in trimtab(tmp_path, "init", bundle, "--opcua", plc.url, exit_code=1)
        assert "meal_feed" in trimtab(tmp_path, "check", "site.yaml", exit_code=78)
        edit(
            tmp_path / "site.yaml", ("CHOOSE", f'"{plc.node("FT300")}"'), ("mode: shadow", "mode: commission")
        )
        plc.set("InletTemp", 1562.0)
        plc.set("KilnSpeed", 120.0)
        plc.set("FT300", 3.5)
        plc.set("FreeLime", 0, type="Int16")
        plc.set("FreeLimeQuality", 0, type="SByte")
        plc.refuse("FreeLimeBeat")
        found = needs_attention(tmp_path)
        assert plc.write_log() == []
    expected = {
        "link plc": "behind this gateway's",
        "free_lime: inlet_temp": "°F where the model has °C",
        "free_lime: kiln_speed": "swapped with meal_feed",
        "free_lime: meal_feed": "swapped with kiln_speed",
        "free_lime: write value": "lose their decimals",
        "free_lime: write quality": "192 does not fit",
        "free_lime: write heartbeat": "may not write",
    }
    assert found.keys() == expected.keys()
    assert [subject for subject, words in expected.items() if words not in found[subject]] == []
    assert "connection refused" in needs_attention(tmp_path)["link plc"]


def test_check_listens_to_the_broker_and_sends_nothing(tmp_path, bundle):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as plant:
        trimtab(tmp_path, "init", bundle, "--mqtt", f"127.0.0.1:{broker.port}", "--name", "kiln1")
        edit(
            tmp_path / "site.yaml", ("{mqtt: plant/kiln1/meal_feed}", "{sparkplug: plant/edge, metric: Feed}")
        )
        done = threading.Event()

        def send():
            while not done.wait(0.05):
                plant.publish("plant/kiln1/kiln_speed", USUAL["kiln_speed"])

        threading.Thread(target=send, daemon=True).start()
        try:
            found = needs_attention(tmp_path, "--wait", "2s")
        finally:
            done.set()
        assert {message.topic for message in plant.messages} == {"plant/kiln1/kiln_speed"}
    assert found.keys() == {"tag inlet_temp", "tag meal_feed"}
    assert found["tag inlet_temp"].startswith("fault: nothing fresh")
    assert "--ask-births" in found["tag meal_feed"]

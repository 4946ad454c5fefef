import asyncio
import logging
import re
import ssl
from pathlib import Path

import pytest

from tests.support.links import RecordingLink, opcua_link, running, until_heard, write_certificate
from tests.support.mosquitto import Mosquitto, write_passwords
from tests.support.mqtt_client import MqttClient
from tests.support.plc import KINDS, Plc
from tests.support.proxy import Proxy
from tests.support.waiting import eventually
from trimtab.errors import SiteError
from trimtab.links.settings import MqttSource

PASSWORD = "correct-horse"
SAMPLES = Path(__file__).parents[3] / "deploy" / "mosquitto"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    write_certificate(folder, "plc", host="127.0.0.1")
    for name, days in {"broker": 20, "gateway": 10, "stranger": 3650}.items():
        write_certificate(folder, name, days)
    (folder / "right").write_text(PASSWORD)
    (folder / "wrong").write_text(PASSWORD + "!")
    return folder


@pytest.fixture(autouse=True)
def logs_hold_no_secret(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert not [record for record in caplog.get_records("call") if PASSWORD in record.getMessage()]


async def refusal(link):
    async with running(link, wait=False):
        await eventually(lambda: link.state.reason != "not connected yet")
        assert link.state.connects == 0
        assert PASSWORD not in str(link.status())
        return link.state.reason


@pytest.fixture(scope="module", params=KINDS)
def plc(request, folder):
    keys = {"certificate": folder / "plc.der", "private_key": folder / "plc.key"}
    if request.param == "asyncua":  # it goes by file endings
        keys["private_key"] = folder / "plc-key.pem"
        keys["private_key"].write_bytes((folder / "plc.key").read_bytes())
    else:
        keys["certificate"] = folder / "plc.pem"
    with Plc(
        {"A": 1.5}, request.param, users={"u": PASSWORD}, trusted=folder / "gateway.der", **keys
    ) as server:
        yield server


def secure(url, folder, own="gateway", server="plc", password="right", **more):
    return opcua_link(
        url,
        certificate=folder / f"{own}.der",
        private_key={"file": folder / f"{own}.key"},
        server_certificate=folder / f"{server}.pem",
        username="u",
        password={"file": folder / password},
        **more,
    )


@pytest.mark.parametrize("policy", ["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"])
async def test_opcua_encrypted_with_a_login(plc, folder, policy):
    with Proxy(plc.port) as proxy:
        async with running(secure(f"opc.tcp://127.0.0.1:{proxy.port}", folder, policy=policy)) as link:
            proxy.reset()
            await eventually(lambda: link.state.connects == 2)
            assert (await link.read([plc.node("A")])).values[0] == 1.5
            assert plc.sessions() == 1
            (warning,) = link.status()["warnings"]
            assert warning.startswith("this gateway's certificate gateway.der expires at")
            assert PASSWORD not in repr(vars(link)) + repr(link.settings) + str(link.status())


async def test_opcua_refusals_name_the_remedy(plc, folder):
    wrong_server, untrusted, wrong_password, plain = await asyncio.gather(
        refusal(secure(plc.url, folder, server="stranger")),
        refusal(secure(plc.url, folder, own="stranger")),
        refusal(secure(plc.url, folder, password="wrong")),
        refusal(opcua_link(plc.url)),
    )
    assert "server_certificate" in wrong_server
    assert "trusted clients" in untrusted
    assert "`password`" in wrong_password
    assert "`security`" in plain


def test_unusable_certificates_are_refused_at_the_start(folder):
    good = {"certificate": folder / "gateway.der", "private_key": {"file": folder / "gateway.key"}}
    for change, fault in [
        ({"certificate": folder / "absent.der"}, "cannot read"),
        ({"certificate": folder / "right"}, "not a certificate"),
        ({"private_key": {"file": folder / "stranger.key"}}, "not the key of"),
        ({"private_key": {"file": folder / "gateway.pem"}}, "private key in PEM"),
    ]:
        with pytest.raises(SiteError, match=fault):
            opcua_link("opc.tcp://127.0.0.1", server_certificate=folder / "plc.der", **good | change)


async def test_mqtt_with_a_client_certificate(tmp_path, folder):
    tls = (folder / "gateway.pem", folder / "broker.pem", folder / "broker.key")
    own = {"certificate": folder / "gateway.pem", "private_key": {"file": folder / "gateway.key"}}
    with Mosquitto(tmp_path, tls=tls, extra="require_certificate true") as broker:

        def link(host="localhost", ca="broker.der", **settings):
            return RecordingLink(broker.port, host=host, ca=folder / ca, **settings)

        async with running(link(**own)) as accepted:
            assert "the broker's certificate expires" in accepted.warnings()
            assert "gateway.pem expires" in accepted.warnings()
        assert "`certificate`" in await refusal(link())
        assert "not trusted" in await refusal(link(ca="stranger.pem", **own))
        assert "mismatch" in await refusal(link(host="127.0.0.1", **own))
        assert "`security`" in await refusal(RecordingLink(broker.port))


@pytest.fixture
def sample_broker(tmp_path, folder):
    """The shipped settings, with only their paths and port changed."""
    broker = Mosquitto(tmp_path)
    write_passwords(
        broker.folder / "passwords", dict.fromkeys(["trimtab", "lims", "plant", "viewer"], PASSWORD)
    )
    text = (
        (SAMPLES / "trimtab.conf").read_text().replace("listener 8883", f"listener {broker.port} 127.0.0.1")
    )
    text = text.replace("/etc/mosquitto/certs", str(folder))
    text = text.replace("/etc/mosquitto/trimtab.passwords", str(broker.folder / "passwords"))
    text = text.replace("/etc/mosquitto/trimtab.acl", str(SAMPLES / "trimtab.acl"))
    own = re.findall(r"^(?:user|persistence_location) .*\n", broker.configuration.read_text(), re.MULTILINE)
    broker.configuration.write_text("".join(own) + text)
    with broker:
        yield broker


async def test_the_sample_broker_takes_labs_from_the_lab_system_alone(sample_broker, folder):
    context = ssl.create_default_context(cafile=folder / "broker.pem")
    context.check_hostname = False

    def client(user):
        return MqttClient(sample_broker.port, login=(user, PASSWORD), tls=context)

    def link(password):
        login = {"username": "trimtab", "password": {"file": folder / password}}
        sources = {"inlet": MqttSource("plant/kiln1/inlet")}
        return RecordingLink(sample_broker.port, sources, host="localhost", ca=folder / "broker.pem", **login)

    assert "check the login" in await refusal(link("wrong"))
    with client("plant") as plant, client("lims") as lims, client("viewer") as viewer:
        async with running(link("right")) as gateway:
            await until_heard(gateway, plant, "plant/kiln1/inlet", "inlet", 1.5)
            lab = "trimtab/kiln1/lime/lab"
            await eventually(lambda: lims.publish(lab, {"id": "lims"}) or lims.last(f"{lab}/ack"))
            for other in (plant, viewer):
                other.publish(lab, {"id": "other"}, qos=1)
            lims.publish(lab, {"id": "last"}, qos=1)
            await eventually(lambda: gateway.labs[-1][1]["id"] == "last")
            assert {sent["id"] for _, sent in gateway.labs} == {"lims", "last"}
            gateway.publish_event("lime", {})
            await eventually(lambda: gateway.publish_prediction("lime", {"value": 1}))
            await eventually(lambda: viewer.last("trimtab/kiln1/lime/prediction"))
            assert viewer.last("trimtab/kiln1/status")["state"] == "online"
            assert "denies" not in gateway.warnings()

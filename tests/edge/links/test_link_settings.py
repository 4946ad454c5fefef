import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from trimtab.errors import SiteError
from trimtab.links.addresses import NodeAddress, format_node, parse_node
from trimtab.links.settings import MqttSettings, OpcUaSettings, Secret

LOGIN = {"username": "u", "password": {"file": "p"}}


@pytest.mark.parametrize(
    ("entry", "address"),
    [
        ({"host": "127.0.0.1"}, "mqtt://127.0.0.1:1883"),
        ({"host": "localhost", "ca": "ca.pem"}, "mqtts://localhost:8883"),
        ({"host": "broker.example"}, "mqtts://broker.example:8883"),
        ({"host": "127.0.0.1.example", "port": 9000}, "mqtts://127.0.0.1.example:9000"),
        ({"host": "broker.example", "security": "none"}, "mqtt://broker.example:1883"),
    ],
)
def test_plain_text_leaves_this_machine_only_when_asked_for(entry, address):
    assert MqttSettings.model_validate(entry).address == address


@pytest.mark.parametrize(
    ("model", "entry", "remedy"),
    [
        (MqttSettings, {"host": "broker.example", "port": 1883}, "security: none"),
        (MqttSettings, {"host": "broker.example:1883"}, "`port`"),
        (MqttSettings, LOGIN, "password_in_clear"),
        (MqttSettings, {"password": {"file": "p"}, "security": "tls"}, "username"),
        (MqttSettings, {"certificate": "c.pem"}, "private_key"),
        (MqttSettings, {"security": "none", "ca": "ca.pem"}, "remove"),
        (MqttSettings, {"username": "u", "password": "hunter2"}, "file: PATH"),
        (MqttSettings, {"sparkplug": {"group": "a/b"}}, "leave out the /"),
        (OpcUaSettings, {"url": "opc.tcp://127.0.0.1:4840"}, "trimtab certificate"),
        (OpcUaSettings, {"url": "opc.tcp://plc", "security": "none", **LOGIN}, "password_in_clear"),
        (OpcUaSettings, {"url": "opc.tcp://u:hunter2@plc", "security": "none"}, "`username`"),
        (OpcUaSettings, {"url": "http://plc", "security": "none"}, "opc.tcp://"),
    ],
)
def test_unsafe_or_partial_settings_name_the_remedy_and_no_secret(model, entry, remedy):
    with pytest.raises(ValidationError, match=remedy) as caught:
        model.model_validate(entry)
    assert "hunter2" not in str(caught.value)


def test_secrets_come_from_files_and_credentials(tmp_path, monkeypatch):
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbf hunter2\r\n  \r\n")  # as Notepad saves it
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert Secret.model_validate({"file": "password"}, context={"folder": tmp_path}).read() == " hunter2"
    assert Secret(credential="password").read() == " hunter2"
    with pytest.raises(SiteError, match="absent: cannot read"):
        Secret(credential="absent").read()
    (tmp_path / "empty").write_text("\n")
    with pytest.raises(SiteError, match="is empty"):
        Secret(credential="empty").read()


@given(
    st.integers(0, 65535) | st.sampled_from(["urn:plc", "http://www.siemens.com/simatic-s7-opcua"]),
    st.integers(0, 2**32 - 1) | st.text(min_size=1) | st.uuids() | st.binary(min_size=1),
)
def test_a_node_id_reads_back(namespace, identifier):
    assert parse_node(format_node(NodeAddress(namespace, identifier))) == (namespace, identifier)


@pytest.mark.parametrize("text", ["KilnSpeed", "ns=2", "ns=2;i=x", "ns=2;i=-1", "ns=99999;i=1", "ns=2;g=1"])
def test_a_faulty_node_id_shows_the_right_form(text):
    with pytest.raises(ValueError, match="nsu=urn:plc;s=KilnSpeed"):
        parse_node(text)

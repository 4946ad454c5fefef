import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from trimtab.errors import SiteError
from trimtab.site.document import MAX_BYTES, state_dir_of
from trimtab.site.load import load_site
from trimtab.site.settings import Site

ROOT = Path(__file__).parents[3]
SAMPLE = ROOT / "deploy" / "site.example.yaml"
REFERENCE = ROOT / "docs" / "reference" / "site-file.md"
SMALL = """\
name: kiln1
mqtt: {host: 127.0.0.1}
opcua:
  plc: {url: "opc.tcp://127.0.0.1:4840", security: none}
tags:
  speed: {opcua: plc, node: "ns=2;s=Speed"}
  feed: {mqtt: plant/feed}
sensors:
  lime:
    model: models/lime
    scan: 1s
    mode: active
    write:
      opcua: plc
      value: ns=2;s=V
      quality: ns=2;s=Q
      heartbeat: ns=2;s=H
      limits: [0, 6]
"""


def load(folder, text, encoding="utf-8"):
    (folder / "site.yaml").write_bytes(text.encode(encoding))
    return load_site(folder / "site.yaml")


def test_the_sample_loads_and_fits_the_schema():
    site = load_site(SAMPLE)
    assert site.sensor(None).model == SAMPLE.parent / "models" / "free_lime"
    assert site.sensor(None).write.rate_limit.per == 60_000
    assert site.tag_known_as("TI-4711") == "burning_zone"
    printed = subprocess.run(
        [sys.executable, "-c", "from trimtab.cli import main; main()", "schema"],
        capture_output=True,
        check=True,
        timeout=120,
    )
    schema = json.loads(printed.stdout)
    jsonschema.validate(yaml.safe_load(SAMPLE.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(SMALL.replace("scan:", "scam:")), schema)


def test_defaults_are_safe(tmp_path):
    site = load(tmp_path, SMALL.replace("    mode: active\n", ""))
    assert site.sensor("lime").plc is None
    assert site.sensor("lime").promote == "manual"
    assert site.page is None
    assert site.state_dir == state_dir_of(site.path) == tmp_path / "state"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("sensors:", "sensor:", "line 8: sensor: unknown key. Did you mean 'sensors'?"),
        (
            "heartbeat:",
            "hartbeat:",
            "line 17: sensors.lime.write.hartbeat: unknown key. Did you mean 'heartbeat'?",
        ),
        ("{host:", "{Host:", "line 2: mqtt.Host: unknown key. Did you mean 'host'?"),
        ("security:", "securty:", "line 4: opcua.plc.securty: unknown key. Did you mean 'security'?"),
        ("  feed:", "  speed:", "line 7: 'speed' is already on line 6"),
        ("scan: 1s", "scan: 1", "line 11: sensors.lime.scan: '1' is not a duration"),
        ("scan: 1s", "scan: 0s", "line 11: sensors.lime.scan: '0s' is too short"),
        ("active", "live", "line 12: sensors.lime.mode: 'live' cannot be used: it should be 'shadow', "),
        ("[0, 6]", "[6, 0]", "line 18: sensors.lime.write.limits: [6, 0] is empty"),
        ("[0, 6]", "[0]", "line 18: sensors.lime.write.limits: write this as a list"),
        ("[0, 6]", "[0, nan]", "line 18: sensors.lime.write.limits: nan cannot be used"),
        ("      limits: [0, 6]\n", "", "line 13: sensors.lime.write.limits: this key is missing"),
        ("{opcua: plc,", "{opcua: pcl,", "line 6: tags.speed.opcua: 'pcl' is not a server under `opcua`"),
        ("mqtt: {host: 127.0.0.1}", "", "line 7: tags.feed: this tag needs a broker"),
        ("{mqtt: plant/feed}", "{field: x}", "line 7: tags.feed: a tag has one source"),
        (
            "{mqtt: plant/feed}",
            "{mqtt: a, aliases: [speed]}",
            "line 7: tags.feed.aliases: 'speed' already names",
        ),
        ("s=H", "s=Q", "line 17: sensors.lime.write.heartbeat: ns=2;s=Q already takes the quality of lime"),
        ("  lime:", "  ../lime:", "line 9: sensors.../lime: '../lime' cannot be a name"),
        ("name: kiln1", "name: kiln/#", "line 1: name: 'kiln/#' cannot be a name"),
        ("    scan:", "\tscan:", "line 11: this is not valid YAML"),
        ("scan: 1s", "scan:\xa01s", "line 11: this line has a no-break space"),
        ("    scan:", "  \xa0\xa0scan:", "line 11: this line has a no-break space"),
        ("name: kiln1", "name: kiln1\nstate_dir:", "line 2: state_dir: give a path here"),
        ("tags:", "---\ntags:", "line 6: a second document starts"),
        ("[0, 6]", "[" * 50 + "]" * 50, "line 18: this is nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_names_its_line_and_remedy(tmp_path, old, new, expected):
    with pytest.raises(SiteError) as fault:
        load(tmp_path, SMALL.replace(old, new))
    assert f"{tmp_path / 'site.yaml'}, {expected}" in str(fault.value)
    assert len(str(fault.value).splitlines()) == 1


def test_writing_needs_its_nodes(tmp_path):
    with pytest.raises(SiteError, match="`mode: active` needs `write`"):
        load(tmp_path, SMALL.partition("    write:")[0])


@pytest.mark.parametrize("key", ["password", "pasword"])
def test_a_password_typed_into_the_file_is_not_repeated(tmp_path, key):
    with pytest.raises(SiteError) as fault:
        load(tmp_path, SMALL.replace("{host:", f"{{username: a, {key}: hunter2, host:"))
    assert "hunter2" not in str(fault.value)


@pytest.mark.parametrize("name", ["NO", "on", "007", "4711", "1.10", "1e3", "Temp °C", "2026-01-01"])
def test_a_tag_name_stays_as_typed(tmp_path, name):
    assert name in load(tmp_path, SMALL.replace("  feed:", f"  {name}:")).tags
    site = load(tmp_path, SMALL.replace("plant/feed}", f"plant/feed, aliases: [{name}], field: {name}}}"))
    assert (site.tags["feed"].aliases, site.tags["feed"].field) == ((name,), name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    assert load(tmp_path, SMALL.replace("\n", "\r\n"), encoding).sensors == load(tmp_path, SMALL).sensors


def test_files_that_are_not_site_files(tmp_path):
    with pytest.raises(SiteError, match="Save the file as UTF-8"):
        load(tmp_path, SMALL + "# °C\n", "cp1252")
    with pytest.raises(SiteError, match="a site file holds keys"):
        load(tmp_path, "")
    with pytest.raises(SiteError, match="at most 4 MB"):
        load(tmp_path, "#" * (MAX_BYTES + 1))
    with pytest.raises(SiteError, match="No such file"):
        load_site(tmp_path / "absent.yaml")


def test_blocks_can_be_shared(tmp_path):
    site = load(
        tmp_path, SMALL.replace("  lime:", "  lime: &usual") + "  other: {<<: *usual, mode: shadow}\n"
    )
    assert (site.sensor("other").model, site.sensor("other").mode) == (site.sensor("lime").model, "shadow")


def test_the_service_is_found_while_the_file_is_half_edited(tmp_path):
    (tmp_path / "site.yaml").write_text("name: a\nstate_dir: here\ntags:\n  x: {mqtt: [\n")
    assert state_dir_of(tmp_path / "site.yaml") == tmp_path / "here"


@given(st.integers(0, len(SMALL)), st.integers(0, 12), st.text(":-[]{}&*!?,'\"\n a1~<\0", max_size=4))
def test_any_slip_gives_a_site_or_a_message(tmp_path_factory, start, length, typed):
    folder = tmp_path_factory.mktemp("slip")
    try:
        assert isinstance(load(folder, SMALL[:start] + typed + SMALL[start + length :]), Site)
    except SiteError as error:
        assert str(error).startswith(str(folder / "site.yaml"))


def test_the_reference_names_every_key():
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.+?)`", REFERENCE.read_text()))))
    schema = Site.model_json_schema()
    elsewhere = ("LabFormat", "ControllerSettings", "MoveSettings")  # these have pages of their own
    sections = [schema, *(section for name, section in schema["$defs"].items() if name not in elsewhere)]
    assert {key for section in sections for key in section["properties"]} <= words

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from trimtab.commission.live_values import LiveInput, compare
from trimtab.commission.proposals import Matcher
from trimtab.commission.template import quoted
from trimtab.links.opcua.catalogue import Variable

ANY = (-1e9, 1e9)


def variable(path, value=1.0, type="Float", writable=True):
    return Variable(f"nsu=urn:plc;i={abs(hash(path))}", path, type, writable, value, None)


def chosen(column, *variables, span=ANY):
    found = Matcher(variables).inputs({column: span})[column].chosen
    return found and found.path


@pytest.mark.parametrize(
    ("column", "path"),
    [
        ("kiln_speed", "PLC/Data/KilnSpeed"),
        ("Inlet temp [°C]", "PLC/Data/Inlet_Temp"),
        ("TT101.PV", "PLC/TT101/Value"),
        ("HIST01:FIC-204.PV", "PLC/FIC204/PV"),
        ("inlet_temperature", "PLC/Data/InletTemperatur"),
        ("Mehl Zuführung", "PLC/Data/MehlZuführung"),
    ],
)
def test_a_column_finds_its_node_among_neighbours(column, path):
    neighbours = [
        "PLC/Data/FanSpeed",
        "PLC/Data/OutletTemp",
        "PLC/TT102/Value",
        "PLC/FIC204/SP",
        "PLC/FIC205/PV",
    ]
    assert chosen(column, *map(variable, [*neighbours, path])) == path


def test_another_instrument_or_a_tie_is_never_proposed():
    assert chosen("Temperature_101", variable("Temperature_102")) is None
    assert chosen("speed", variable("Line1/Speed"), variable("Line2/Speed")) is None
    assert chosen("speed", variable("Speed", type="String")) is None


def test_the_live_value_breaks_a_tie():
    lines = variable("Line1/Speed", 900), variable("Line2/Speed", 3.5)
    assert chosen("speed", *lines, span=(3, 4)) == "Line2/Speed"


def test_no_node_is_proposed_twice():
    proposals = Matcher([variable("InletTemp")]).inputs({"inlet_temps": ANY, "inlet_temp": ANY})
    assert [bool(proposal.chosen) for proposal in proposals.values()] == [False, True]


def test_a_node_to_write_needs_an_exact_name_and_access():
    nodes = [variable("FreeLimeSP"), variable("FreeLimeQuality", writable=False), variable("FreeLime/Beat")]
    assert Matcher(nodes).outputs(["free_lime"], []) == {
        "value": None,
        "quality": None,
        "heartbeat": nodes[2],
    }


@given(st.text() | st.sampled_from(["no", "null", "1e3", "a: b", "a #b", "on"]))
def test_any_name_stays_text_on_one_line(name):
    assert yaml.safe_load(f"{{key: {quoted(name)}}}") == {"key": name}
    assert len(quoted(name).splitlines()) == 1


@pytest.mark.parametrize(
    ("tag", "level", "hint"),
    [
        (LiveInput("t", 850, (800, 900)), "ok", "within"),
        (
            LiveInput("t", 1562, (800, 900), (0, 1200)),
            "fault",
            "°F where the model has °C? Then give the tag `scale: 0.555556, offset: -17.7778`",
        ),
        (LiveInput("t", 8500, (800, 900)), "fault", "`scale: 0.1`"),
        (LiveInput("t", 85, (800, 900), scale=0.1), "fault", "raw reading, 850, fits"),
        (LiveInput("t", 950, (800, 900)), "warning", "outside"),
    ],
)
def test_a_stray_value_gets_its_likely_cause(tag, level, hint):
    (finding,) = compare("lime", [tag])
    assert finding.level == level
    assert hint in finding.text


def test_swapped_tags_name_each_other_unless_the_plant_is_stopped():
    tags = [LiveInput("speed", 850, (3, 4), (0, 9)), LiveInput("inlet", 3.5, (800, 900))]
    first, second = compare("lime", tags)
    assert ("swapped with inlet" in first.text, "swapped with speed" in second.text) == (True, True)
    assert {finding.level for finding in compare("lime", tags, is_stopped=True)} == {"warning"}

"""The site file's keys. Each docstring here is also what an editor shows, through the JSON Schema."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, WithJsonSchema, model_validator

from trimtab.control.settings import ControllerSettings
from trimtab.errors import SiteError, UserError
from trimtab.files import LabFormat
from trimtab.links.settings import MqttSettings, NodeText, OpcUaSettings, SparkplugPath, TopicText
from trimtab.models.strategies import Strategy
from trimtab.site.document import DEFAULT_STATE_DIR, Document, Place
from trimtab.site.fields import (
    Duration,
    Name,
    Port,
    RateLimit,
    Section,
    SitePath,
    Span,
    did_you_mean,
    read_duration,
)
from trimtab.times import SECOND

ON_MESSAGE: Literal["on_message"] = "on_message"


def _read_scan(value: object) -> int | str:
    try:
        return ON_MESSAGE if value == ON_MESSAGE else read_duration(value)
    except ValueError as error:
        raise ValueError(f"{error}; or write on_message") from None


Scan = Annotated[
    int | Literal["on_message"],
    BeforeValidator(_read_scan),
    WithJsonSchema({"type": "string", "examples": ["1s", "1min", ON_MESSAGE]}),
]


class TagSettings(Section):
    opcua: str | None = None
    """The server that has this tag: a name under `opcua`."""
    node: NodeText | None = None
    """Its node on that server, such as nsu=urn:plc;s=KilnSpeed."""
    mqtt: TopicText | None = None
    """The topic that carries it."""
    field: str | None = None
    """Its field, where the topic carries a JSON object with several."""
    sparkplug: SparkplugPath | None = None
    """The Sparkplug B group/node or group/node/device that has it."""
    metric: str | None = None
    """Its Sparkplug B metric."""
    aliases: tuple[str, ...] = ()
    """Other names by which a model may know this tag."""
    scale: float = 1.0
    """The model gets the reading times `scale`, plus `offset`."""
    offset: float = 0.0
    """Added after scaling."""
    stale_after: Duration | None = None
    """An MQTT tag fails after this long with no message; by default, after three of its usual gaps."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = {key for key in ("opcua", "node", "mqtt", "sparkplug", "metric") if getattr(self, key)}
        if given not in ({"opcua", "node"}, {"mqtt"}, {"sparkplug", "metric"}):
            raise ValueError(
                "a tag has one source: `opcua` with `node`, `mqtt`, or `sparkplug` with `metric`"
            )
        if self.field is not None and not self.mqtt:
            raise ValueError("`field` goes with `mqtt`; remove it")
        if self.stale_after and self.opcua:
            raise ValueError("an OPC UA tag is read at each scan, and cannot go stale; remove `stale_after`")
        if self.scale == 0:
            raise ValueError("`scale: 0` would hide the reading; use 1 for no scaling")
        return self


class InputSettings(Section):
    range: Span | None = None
    """Outside this, the prediction is uncertain."""
    limits: Span | None = None
    """Outside this, the reading is impossible and the tag has failed."""
    frozen_after: Duration | None = None
    """The tag has failed once it is exactly unchanged for this long."""


class WriteSettings(Section):
    opcua: str
    """The server to write to: a name under `opcua`."""
    value: NodeText
    """The node for the prediction."""
    quality: NodeText
    """The node for its quality: 192 good, 64 uncertain, 0 bad."""
    heartbeat: NodeText
    """The node for a counter that advances after each scan's writes were accepted."""
    limits: Span
    """The value is clamped to these, and is then uncertain."""
    rate_limit: RateLimit | None = None
    """The value moves no faster than this, and is uncertain while held back."""


class LabNode(Section):
    server: str
    """A name under `opcua`."""
    value: NodeText
    """The node that holds the latest lab."""
    sample_time: NodeText
    """The node that holds its sample time."""


class LabSources(Section):
    folder: SitePath | None = None
    """A folder where the lab system drops files. They are only read."""
    format: LabFormat = Field(default_factory=LabFormat)
    """How to read lab files, from that folder or `trimtab lab import`."""
    opcua: LabNode | None = None
    """Nodes that hold the latest lab."""


class SensorSettings(Section):
    model: SitePath
    """The bundle for the first start. It is only read; change models with `trimtab model install`."""
    scan: Scan = Field(SECOND, json_schema_extra={"default": "1s"})
    """The scan period; or on_message, for one scan at each MQTT message with one of its tags."""
    strategy: Strategy | None = None
    """By default, the one that the bundle was trained for."""
    as_published: bool | None = None
    """Runs the strategy as its paper prints it. By default, as the bundle was trained."""
    mode: Literal["shadow", "commission", "active"] = "shadow"
    """shadow writes nothing; commission writes with the quality held at 0; active writes."""
    write: WriteSettings | None = None
    """Where the prediction goes in the PLC."""
    inputs: dict[str, InputSettings] = Field(default_factory=dict)
    """By tag: replaces the limits that training derived."""
    lab_limits: Span | None = None
    """A lab outside these is rejected. By default, derived in training."""
    labs: LabSources = Field(default_factory=LabSources)
    """Where labs come from, besides MQTT and `trimtab lab add`."""
    history: Duration | None = None
    """How late a lab may be and still be paired. By default 2d, or twice the longest delay in training."""
    retrain: bool = True
    """Whether the timer retrains this sensor when that is due."""
    promote: Literal["manual", "auto"] = "manual"
    """auto promotes a candidate once it is better on labs that neither model was trained on."""
    queue_size: int = Field(4000, ge=10, le=50_000)
    """Labs kept for retraining."""

    @property
    def plc(self) -> WriteSettings | None:
        """Where it writes in its present mode."""
        return None if self.mode == "shadow" else self.write

    @model_validator(mode="after")
    def _can_write(self) -> Self:
        if self.mode != "shadow" and not self.write:
            raise ValueError(
                f"`mode: {self.mode}` needs `write`: opcua, value, quality, heartbeat and limits"
            )
        return self


class PageSettings(Section):
    host: str = "127.0.0.1"
    """The address to listen on. The page has no login: think before you leave loopback."""
    port: Port = 8080
    """The port of the page, /metrics and /health."""


class KeepSettings(Section):
    scans_mb: float = Field(default=500, gt=0)
    """Megabytes for every scan with its inputs, all sensors together. The oldest go first."""
    trend_mb: float = Field(default=500, gt=0)
    """Megabytes for one prediction a minute, which reports use once the scans are gone."""


class Site(Section):
    name: Name
    """MQTT topics start with trimtab/NAME/."""
    state_dir: SitePath = Field(Path(DEFAULT_STATE_DIR), validate_default=True)
    """The service's own folder: labs, history, installed models."""
    mqtt: MqttSettings | None = None
    """The broker."""
    opcua: dict[str, OpcUaSettings] = Field(default_factory=dict)
    """OPC UA servers, by a name of your choice."""
    tags: dict[str, TagSettings] = Field(default_factory=dict)
    """Named as the columns that the models were trained on."""
    sensors: dict[Name, SensorSettings] = Field(default_factory=dict)
    """Soft sensors, by a name of your choice."""
    controllers: dict[Name, ControllerSettings] = Field(default_factory=dict)
    """Neural controllers, by a name of your choice."""
    page: PageSettings | None = None
    """The status page and metrics. `page: {}` serves them on http://127.0.0.1:8080."""
    keep: KeepSettings = Field(default_factory=KeepSettings)
    """Bounds on disk use."""

    _document: Document = PrivateAttr(default_factory=lambda: Document(Path("site.yaml")))

    @property
    def path(self) -> Path:
        return self._document.path

    def fault(self, place: Place, text: str) -> SiteError:
        """An error that names the file and the line of a key."""
        return SiteError(self._document.describe(place, text))

    def sensor_name(self, name: str | None) -> str:
        """Checks a name from the command line. It may be left out where there is only one sensor."""
        if name is None and len(self.sensors) == 1:
            return next(iter(self.sensors))
        if name is None:
            raise UserError(f"{self.path}: name a sensor with --sensor. {did_you_mean('', self.sensors)}")
        if name not in self.sensors:
            raise UserError(f"{self.path} has no sensor {name!r}. {did_you_mean(name, self.sensors)}")
        return name

    def sensor(self, name: str | None) -> SensorSettings:
        return self.sensors[self.sensor_name(name)]

    def tag_known_as(self, name: str) -> str | None:
        if name in self.tags:
            return name
        return next((tag for tag, settings in self.tags.items() if name in settings.aliases), None)

"""The keys of a controller in the site file."""

from typing import Literal, Self

from pydantic import model_validator

from trimtab.links.settings import NodeText
from trimtab.site.fields import Duration, RateLimit, Section, SitePath, Span


class MoveSettings(Section):
    opcua: str
    """The server to write to: a name under `opcua`."""
    value: NodeText
    """The node for the move."""
    heartbeat: NodeText
    """The node for a counter that advances only while the controller is in control."""
    limits: Span
    """No move is outside these."""
    rate_limit: RateLimit
    """A move is never further from the actuator's present value than this allows in one period."""


class ControllerSettings(Section):
    model: SitePath
    """A bundle from `trimtab identify`."""
    method: Literal["imc", "dic"] = "imc"
    """Internal model control removes the offset that a load leaves; direct inverse control does not."""
    measurement: str
    """The tag to control: a name under `tags`."""
    setpoint: str
    """The tag that holds its setpoint."""
    actuator: str
    """The tag that reads back what the PLC really sends to the actuator, after its own limits."""
    enable: str | None = None
    """The tag by which the operator hands over control. Zero or unreadable is off."""
    filter: Duration | None = None
    """IMC's time constant for answering loads and noise; longer is calmer. By default, the bundle's."""
    mode: Literal["shadow", "active"] = "shadow"
    """shadow publishes the moves that it would make, and writes nothing; active writes them."""
    write: MoveSettings | None = None
    """Where the move goes in the PLC."""

    def tag_names(self) -> list[str]:
        return [self.measurement, self.setpoint, self.actuator, *([self.enable] if self.enable else [])]

    def server_names(self) -> list[str]:
        return [self.write.opcua] if self.write else []

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.mode == "active" and not self.write:
            raise ValueError("`mode: active` needs `write`: opcua, value, heartbeat, limits and rate_limit")
        if self.mode == "active" and not self.enable:
            raise ValueError(
                "`mode: active` needs `enable`: the tag by which the operator hands over control"
            )
        if self.filter and self.method == "dic":
            raise ValueError("`filter` goes with `method: imc`; remove it")
        names = self.tag_names()
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(
                f"{twice!r} is named twice; measurement, setpoint, actuator and enable are different tags"
            )
        return self

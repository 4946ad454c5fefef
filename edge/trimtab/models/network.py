"""An MLP with the scaling that lets it work in the plant's units."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, model_validator

from trimtab.arrays import Floats
from trimtab.models.mlp import Mlp, Shape

# Standardised inputs pass unchanged up to the knee, then at a quarter of the slope: they never exceed 4.
CLIP_KNEE, CLIP_END, CLIP_SLOPE = 3.0, 7.0, 0.25


def _finite_array(value: Any) -> Floats:
    try:
        array = np.asarray(value, dtype=np.float64)
    except TypeError:
        raise ValueError("must be a list of numbers") from None
    if not np.isfinite(array).all():
        raise ValueError("must hold only finite numbers")
    return array


Numbers = Annotated[Floats, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]


class Stored(BaseModel):
    """Something that a bundle keeps as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def soft_clip(z: Floats) -> Floats:
    near: Floats = z.clip(-CLIP_KNEE, CLIP_KNEE)
    return (1 - CLIP_SLOPE) * near + CLIP_SLOPE * np.clip(z, -CLIP_END, CLIP_END)


class Scaling(Stored):
    centres: Numbers
    scales: Numbers
    target_centre: float
    target_scale: float
    clip: bool = True

    @classmethod
    def of(cls, x: Floats, y: Floats, clip: bool = True) -> "Scaling":
        centres, scales = x.mean(axis=0), x.std(axis=0)
        # An input that stood still has no scale of its own; its size keeps a later move from swamping the rest.
        still = scales <= 1e-9 * np.abs(centres)
        scales = np.where(still, np.maximum(np.abs(centres), 1.0), scales)
        return cls(
            centres=centres, scales=scales, target_centre=y.mean(), target_scale=y.std() or 1.0, clip=clip
        )

    def inputs(self, x: Floats) -> Floats:
        z = (x - self.centres) / self.scales
        return soft_clip(z) if self.clip else z

    def target(self, y: Floats) -> Floats:
        return (y - self.target_centre) / self.target_scale


class Network(Stored):
    shape: Shape
    weights: Numbers
    scaling: Scaling

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        inputs = (self.shape.inputs,)
        sizes = (self.weights.shape, self.scaling.centres.shape, self.scaling.scales.shape)
        if sizes != ((self.shape.size,), inputs, inputs):
            raise ValueError("weights and scaling do not fit the shape")
        return self

    @property
    def mlp(self) -> Mlp:
        return Mlp(self.shape, self.weights)

    def predict(self, x: Floats) -> Floats:
        """In NumPy, for training. The gateway predicts through the exported graph."""
        return (
            self.mlp.predict(self.scaling.inputs(x)) * self.scaling.target_scale + self.scaling.target_centre
        )

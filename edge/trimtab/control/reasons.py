"""Why a controller is not in control, or why its move is not the one that it wanted."""

WORDS = {
    "enable_off": "Enable is off.",
    "enable_unreadable": "The enable tag cannot be read, which counts as off.",
    "restarted": "The controller has been started anew.",
    "link_lost": "A link that it uses was lost.",
    "write_failed": "The PLC did not accept a write.",
    "missed_periods": "It could not run for several periods.",
    "measurement_failed": "The measurement had no good value.",
    "setpoint_failed": "The setpoint had no good value.",
    "actuator_failed": "The actuator's read-back had no good value.",
    "measurement_out_of_range": "The measurement was far outside the range that the models were made on.",
    "setpoint_out_of_range": "The setpoint was outside the range that the models were made on.",
    "actuator_out_of_range": "The actuator was far outside the range that the models were made on.",
    "actuator_outside_limits": "The actuator was outside the limits, so taking over would make a step.",
    "measurement_frozen": "The measurement stood exactly still while the model says that it should move.",
    "model_failed": "A model gave no finite value.",
    "clamped": "The move is at a limit, or as far beyond the models' range as it may go.",
    "rate_limited": "The move is held back by the rate limit.",
}

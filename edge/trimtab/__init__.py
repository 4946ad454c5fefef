"""The part of trimtab that runs on the gateway."""

import os

__version__ = "0.1.0"

# ONNX Runtime reads this once, at import, and otherwise reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

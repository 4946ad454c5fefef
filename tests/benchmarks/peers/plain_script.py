"""Many sensors, written plainly: one session for each member and one request for each tag.

Prints the CPU seconds of each scan.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from asyncua import Client, ua


async def main(url, folder, sensors, scans):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    graphs, tags = sorted(folder.glob("*.onnx")), json.loads((folder / "tags.json").read_text())
    pools = [[onnxruntime.InferenceSession(graph, options) for graph in graphs] for _ in range(sensors)]
    async with Client(url, timeout=60) as client:
        space = await client.get_namespace_index("urn:plc")

        async def scan(number, beat):
            def node(name):
                return client.get_node(ua.NodeId(f"s{number}.{name}", space))

            row = np.array([[await node(tag).read_value() for tag in tags]])
            value = np.mean([session.run(["values"], {"features": row})[0] for session in pools[number]])
            for name, number_written in (("value", float(value)), ("quality", 192.0), ("beat", float(beat))):
                await node(name).write_value(ua.DataValue(ua.Variant(number_written), StatusCode=None))

        for beat in range(scans):
            began = time.process_time()
            await asyncio.gather(*(scan(number, beat) for number in range(sensors)))
            print(time.process_time() - began, flush=True)


asyncio.run(main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])))

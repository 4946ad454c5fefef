"""The floor: paho and ONNX Runtime, with no history, quality, learning or disk."""

import json
import os
import socket
import sys
from datetime import UTC, datetime

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import paho.mqtt.client as mqtt

port, topic_in, topic_out = sys.argv[1:]
tags = json.loads(os.environ["FEATURE_TAGS"])
names = sorted(set(tags))
columns = np.array([[names.index(tag) for tag in tags]])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 4
session = onnxruntime.InferenceSession(os.environ["GRAPH"], options)


def on_connect(client, *_):
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe(topic_in)


def on_message(client, _, message):
    row = json.loads(message.payload)
    values = session.run(["values"], {"features": np.array([row[name] for name in names])[columns]})[0]
    client.publish(topic_out, json.dumps({"time": datetime.now(UTC).isoformat(), "value": values[0, 0]}))


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_connect, client.on_message = on_connect, on_message
client.connect("127.0.0.1", int(port))
client.loop_forever()

// Node-RED at its best: Nagle off, no editor, no HTTP, and ONNX Runtime on one thread.
const net = require("net");
process.env.ORT_DISABLE_TELEMETRY = "1";
const ort = require("onnxruntime-node");

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...parts) {
  return connect.apply(this.setNoDelay(true), parts);
};

const model = { tags: JSON.parse(process.env.FEATURE_TAGS), Tensor: ort.Tensor, Float64Array };
ort.InferenceSession.create(process.env.GRAPH, { intraOpNumThreads: 1, logSeverityLevel: 4 }).then((session) => {
  model.session = session;
});

module.exports = {
  uiHost: "127.0.0.1",
  httpAdminRoot: false,
  httpNodeRoot: false,
  telemetry: { enabled: false, updateNotification: false },
  diagnostics: { enabled: false },
  externalModules: { autoInstall: false, palette: { allowInstall: false } },
  logging: { console: { level: "error" } },
  functionGlobalContext: { model },
};

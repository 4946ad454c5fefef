// node-opcua's server, under the orders of tests.support.plc.Plc.
const fs = require("fs");
const path = require("path");
const readline = require("readline");
const opcua = require("node-opcua");

const DECOY = 77;
const say = (line) => console.log(JSON.stringify(line));
const tags = new Map();
let server, namespace, decoys;

function variant(value, type) {
  if (value === null) return new opcua.Variant();
  if (typeof value === "string" && type !== "String") value = type === "DateTime" ? new Date(value) : Number(value);
  const isArray = Array.isArray(value);
  const arrayType = isArray ? opcua.VariantArrayType.Array : opcua.VariantArrayType.Scalar;
  return new opcua.Variant({ dataType: opcua.DataType[type], arrayType, value });
}

function addVariable(space, name, title, type, state) {
  const node = space.addVariable({
    organizedBy: server.engine.addressSpace.rootFolder.objects,
    nodeId: `s=${name}`,
    browseName: title,
    dataType: type,
  });
  node.readValue = () => state.value;
  node.writeValue = (context, written, range, callback = range) => {
    let status = opcua.StatusCodes.Good;
    if (!state.writable) status = opcua.StatusCodes.BadNotWritable;
    else if (written.value.dataType !== opcua.DataType[type]) status = opcua.StatusCodes.BadTypeMismatch;
    else state.value = written;
    const bare = !written.sourceTimestamp && !written.serverTimestamp;
    const entry = { name, value: written.value.value, type: opcua.DataType[written.value.dataType] };
    say({ write: { ...entry, accepted: status.isGood(), decoy: space === decoys, bare } });
    callback(null, status);
  };
  return node;
}

async function certificateStore(name, trusted) {
  const store = new opcua.OPCUACertificateManager({ rootFolder: path.resolve(name) });
  await store.initialize();
  if (trusted) await store.trustCertificate(fs.readFileSync(trusted));
  return store;
}

const orders = {
  async start({ port, tags, users, swapped, max_nodes, max_sessions, clock_offset, ...options }) {
    const secure = options.certificate && {
      certificateFile: options.certificate,
      privateKeyFile: options.private_key,
      securityModes: [opcua.MessageSecurityMode.SignAndEncrypt],
    };
    server = new opcua.OPCUAServer({
      port,
      host: "127.0.0.1",
      hostname: "127.0.0.1",
      serverInfo: { applicationUri: "urn:127.0.0.1:plc" },
      serverCertificateManager: await certificateStore("pki", options.trusted),
      userCertificateManager: await certificateStore("users"),
      allowAnonymous: !users,
      userManager: { isValidUser: (name, password) => Boolean(users) && users[name] === password },
      maxConnectionsPerEndpoint: 100,
      serverCapabilities: {
        maxSessions: max_sessions || 100,
        operationLimits: { maxNodesPerRead: max_nodes || 0, maxNodesPerWrite: max_nodes || 0 },
      },
      ...secure,
    });
    await server.initialize();
    const space = server.engine.addressSpace;
    for (const uri of swapped ? ["urn:other", "urn:plc"] : ["urn:plc", "urn:other"]) space.registerNamespace(uri);
    [namespace, decoys] = [space.getNamespace("urn:plc"), space.getNamespace("urn:other")];
    const serverTime = () => new Date(Date.now() + 1000 * (clock_offset || 0));
    space.findNode("i=2258").readValue = () => new opcua.DataValue({ value: variant(serverTime(), "DateTime") });
    if (options.hide_limits)
      for (const limit of ["i=11705", "i=11707"])
        space.findNode(limit).readValue = () => new opcua.DataValue({ value: variant(0, "UInt32") });
    tags.forEach(orders.add);
    await server.start();
  },
  add(tag) {
    const state = {};
    const decoy = { writable: true, value: new opcua.DataValue({ value: variant(DECOY, "Double") }) };
    state.nodes = [
      addVariable(namespace, tag.name, tag.name, tag.type, state),
      addVariable(decoys, tag.name, "Spare", "Double", decoy),
    ];
    tags.set(tag.name, state);
    orders.access(tag);
    orders.set(tag);
  },
  remove({ name }) {
    tags.get(name).nodes.forEach((node) => server.engine.addressSpace.deleteNode(node));
  },
  set({ name, type, value, status = "Good", age = 0 }) {
    tags.get(name).value = new opcua.DataValue({
      value: variant(value, type),
      statusCode: opcua.StatusCodes[status],
      sourceTimestamp: new Date(Date.now() - 1000 * age),
    });
  },
  get: ({ name }) => tags.get(name).value.value.value,
  access({ name, writable }) {
    const state = tags.get(name);
    state.writable = writable;
    state.nodes[0].accessLevel = state.nodes[0].userAccessLevel = writable ? 3 : 1;
  },
  sessions: () => server.currentSessionCount,
};

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const details = JSON.parse(line);
    say({ answer: (await orders[details.order](details)) ?? null });
  }
  process.exit(0);
})();

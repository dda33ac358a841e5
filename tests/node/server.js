// A node-opcua server on loopback with no logic of its own. tests/plant_adapters/opcua/controller.py sends it
// orders and decides every write, one JSON object a line. asyncua_server.py beside that is its twin.
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");

const tell = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
console.log = console.warn = console.error;
const ua = require("node-opcua");

const plan = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const TYPES = "urn:example:types";
const TYPES_FILE = path.join(__dirname, "types.xml");
const held = new Map();
const waiting = new Map();
let asked = 0;

const ask = (event) =>
  new Promise((resolve) => {
    waiting.set(++asked, (status, outputs) =>
      resolve([typeof status === "number" ? ua.getStatusCodeFromCode(status) : ua.StatusCodes[status], outputs]),
    );
    tell({ ...event, asked });
  });

function set({ name, value, status = "Good", bits = 0, stamp_s }) {
  const entry = held.get(name);
  if (entry.native) return entry.variable.setValueFromSource(entry.native(value));
  const typed = { DateTime: (v) => new Date(v * 1000), Double: Number, Float: Math.fround }[entry.type];
  const code = ua.StatusCodes[status];
  entry.data = new ua.DataValue({
    value: value === null ? { dataType: "Null" } : { dataType: entry.type, value: typed ? typed(value) : value },
    statusCode: bits ? ua.getStatusCodeFromCode(code.value + bits) : code,
    sourceTimestamp: new Date(stamp_s * 1000),
  });
}

// A variable that node-opcua itself stores, so that its own handling of index ranges and structures is tested.
function addNative(space, folder, node) {
  const dataType = node.type === "Loop" ? space.findDataType("Loop", space.getNamespaceIndex(TYPES)) : node.type;
  const one = (value) => (node.type === "Loop" ? space.constructExtensionObject(dataType, value) : value);
  const isArray = Array.isArray(node.value);
  const native = (value) => ({
    dataType: node.type === "Loop" ? "ExtensionObject" : node.type,
    arrayType: isArray ? "Array" : "Scalar",
    value: isArray ? value.map(one) : one(value),
  });
  const variable = space.getNamespace(node.namespace).addVariable({
    componentOf: folder,
    browseName: node.name,
    nodeId: `s=${node.name}`,
    dataType,
    valueRank: isArray ? 1 : -1,
    value: native(node.value),
  });
  if (node.children) {
    variable.bindExtensionObject(one(node.value), { createMissingProp: true });
    space.deleteNode(variable.getComponentByName("Limits")); // node-opcua cannot serve an array member's node
  }
  held.set(node.key, { native, variable });
}

function plain(value) {
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Array.from(value, plain);
  if (value instanceof ua.LocalizedText) return value.text;
  if (!value?.schema) return value;
  return Object.fromEntries(value.schema.fields.map(({ name }) => [name, plain(value[name])]));
}

function addVariable(space, folder, node) {
  if (node.native) return addNative(space, folder, node);
  const namespace = space.getNamespace(node.namespace);
  const entry = { type: node.labels ? "Int32" : node.type };
  held.set(node.key, entry);
  set({ ...node, name: node.key });
  const access = node.writable ? "CurrentRead | CurrentWrite" : "CurrentRead";
  const enumeration = Object.entries(node.labels ?? {}).map(([displayName, value]) => ({ displayName, value }));
  const options = {
    componentOf: folder,
    browseName: node.name,
    nodeId: `s=${node.name}`,
    dataType: node.labels ? namespace.addEnumerationType({ browseName: `${node.name}Type`, enumeration }) : node.type,
    accessLevel: access,
    userAccessLevel: access,
    minimumSamplingInterval: 50,
  };
  const variable = node.range
    ? namespace.addAnalogDataItem({
        ...options,
        engineeringUnitsRange: { low: node.range[0], high: node.range[1] },
        engineeringUnits: { unitId: -1, displayName: { text: node.unit } },
      })
    : namespace.addVariable(options);
  entry.variable = variable;
  // node-opcua stamps a write before the setter sees it.
  const writeValue = variable.writeValue.bind(variable);
  variable.writeValue = (context, data, ...rest) => {
    entry.decorated = Boolean(data.sourceTimestamp || data.serverTimestamp);
    return writeValue(context, data, ...rest);
  };
  const write = (data, done) =>
    ask({
      name: node.key,
      value: data.value.value,
      type: ua.DataType[data.value.dataType],
      decorated: entry.decorated,
    }).then(([status]) => done(null, status));
  // node-opcua keeps its own copy of what was written; the getter puts the controller's value back.
  variable.bindVariable({ timestamped_get: () => entry.data, timestamped_set: write }, true);
}

function addMethod(namespace, folder, { name, takes, gives }) {
  const argument = (name, written) => {
    const [dataType, length] = written.replace("]", "").split("[");
    const shape = length === undefined ? {} : { valueRank: 1, arrayDimensions: [Number(length)] };
    return { name, dataType, ...shape };
  };
  const method = namespace.addMethod(folder, {
    browseName: name,
    nodeId: `s=${name}`,
    inputArguments: takes.map((type, i) => argument(`argument${i}`, type)),
    outputArguments: Object.entries(gives).map((each) => argument(...each)),
  });
  method.bindMethod((given, _context, done) =>
    ask({ name, value: given.map((variant) => plain(variant.value)), type: "method", decorated: false }).then(
      ([statusCode, outputs]) =>
        done(null, {
          statusCode,
          outputArguments: outputs.map((value, i) => ({ dataType: Object.values(gives)[i], value })),
        }),
    ),
  );
}

async function main() {
  const store = (name) => new ua.OPCUACertificateManager({ rootFolder: path.join(plan.folder, name) });
  const [applications, users] = [store("applications"), store("users")];
  const only = plan.security?.[0].split("_");
  const files = { certificateFile: path.join(plan.folder, "chain.pem"), privateKeyFile: path.join(plan.folder, "server.pem") };
  if (plan.message_bytes) {
    const { ServerTCP_transport } = require("node-opcua-transport");
    const setLimits = ServerTCP_transport.prototype.setLimits;
    const size = plan.message_bytes;
    const small = { receiveBufferSize: size, sendBufferSize: size, maxMessageSize: size, maxChunkCount: 1 };
    ServerTCP_transport.prototype.setLimits = function () {
      setLimits.call(this, small);
    };
  }
  const server = new ua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: plan.port,
    nodeset_filename: [ua.nodesets.standard, ...(plan.nodes.some((node) => node.native) ? [TYPES_FILE] : [])],
    serverCertificateManager: applications,
    userCertificateManager: users,
    securityPolicies: (only ? [only[0]] : ["None", "Basic256Sha256", "Aes256_Sha256_RsaPss"]).map(
      (name) => ua.SecurityPolicy[name],
    ),
    ...(only ? { securityModes: [ua.MessageSecurityMode[only[1]]] } : {}),
    ...(fs.existsSync(files.certificateFile) ? { ...files, serverInfo: { applicationUri: plan.application } } : {}),
    userManager: { isValidUser: (name, password) => name === plan.user && password === plan.password },
    serverCapabilities: {
      maxSessions: plan.sessions,
      operationLimits: {
        maxNodesPerRead: plan.nodes_a_request,
        maxNodesPerBrowse: plan.nodes_a_request,
        maxMonitoredItemsPerCall: plan.nodes_a_request,
      },
    },
  });
  await server.initialize();
  await users.initialize();
  for (const manager of [applications, users]) await manager.trustCertificate(fs.readFileSync(plan.trusted));
  const space = server.engine.addressSpace;
  plan.namespaces.forEach((uri) => space.registerNamespace(uri));
  const own = space.getNamespace(plan.namespace);
  const folder = own.addObject({ organizedBy: space.rootFolder.objects, browseName: "Unit", nodeId: "s=Unit" });
  plan.nodes.forEach((node) => addVariable(space, folder, node));
  plan.methods.forEach((method) => addMethod(own, folder, method));
  await server.start();

  const sessions = () => server.engine.getSessions?.() ?? [...server.engine._sessions.values()];
  const subscriptions = () => sessions().flatMap((session) => session.publishEngine.subscriptions);
  const orders = {
    set,
    add: (node) => addVariable(space, folder, node),
    get: ({ name }) => plain(held.get(name).variable.readValue().value.value),
    answer: ({ asked, status, outputs }) => waiting.get(asked)(status, outputs),
    service: ({ level, state }) => {
      const value = new ua.Variant({ dataType: "Byte", value: level });
      space.findNode("i=2267").bindVariable({ get: () => value }, true);
      server.engine.setServerState(state);
    },
    describe: ({ name, unit, range }) => {
      const { engineeringUnits, euRange } = held.get(name).variable;
      const put = (node, value) => node.setValueFromSource({ dataType: "ExtensionObject", value });
      put(engineeringUnits, space.constructExtensionObject(space.findDataType("EUInformation"), { unitId: -1, displayName: { text: unit } }));
      put(euRange, space.constructExtensionObject(space.findDataType("Range"), { low: range[0], high: range[1] }));
    },
    sessions: () => sessions().map((session) => session.sessionTimeout / 1000),
    monitored: () => subscriptions().reduce((sum, subscription) => sum + subscription.monitoredItemCount, 0),
    mute: () => subscriptions().forEach((subscription) => subscription.setPublishingMode(false)),
    drop_subscriptions: () =>
      sessions().forEach((s) => s.publishEngine.subscriptions.forEach(({ id }) => s.deleteSubscription(id))),
  };
  tell({ result: "ready" });
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { order, ...fields } = JSON.parse(line);
    tell({ result: orders[order](fields) ?? null });
  }
  process.exit(0);
}

main();

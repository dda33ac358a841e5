// A node-opcua server on loopback with no logic of its own. tests/plant_adapters/opcua/controller.py sends it
// orders and decides every write, one JSON object a line. asyncua_server.py beside that is its twin.
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");

const tell = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
console.log = console.warn = console.error;
const ua = require("node-opcua");

const plan = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const held = new Map();
const waiting = new Map();
let asked = 0;

const ask = (event) =>
  new Promise((resolve) => {
    waiting.set(++asked, (status) => resolve(ua.StatusCodes[status]));
    tell({ ...event, asked });
  });

function set({ name, value, status = "Good", bits = 0, stamp_s }) {
  const entry = held.get(name);
  const typed = { DateTime: (v) => new Date(v * 1000), Double: Number, Float: Math.fround }[entry.type];
  const code = ua.StatusCodes[status];
  entry.data = new ua.DataValue({
    value: value === null ? { dataType: "Null" } : { dataType: entry.type, value: typed ? typed(value) : value },
    statusCode: bits ? ua.getStatusCodeFromCode(code.value + bits) : code,
    sourceTimestamp: new Date(stamp_s * 1000),
  });
}

function addVariable(space, folder, node) {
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
    }).then((status) => done(null, status));
  // node-opcua keeps its own copy of what was written; the getter puts the controller's value back.
  variable.bindVariable({ timestamped_get: () => entry.data, timestamped_set: write }, true);
}

function addMethod(namespace, folder, { name, takes }) {
  const inputArguments = takes.map((type, i) => ({ name: `argument${i}`, dataType: type }));
  const method = namespace.addMethod(folder, { browseName: name, nodeId: `s=${name}`, inputArguments });
  method.bindMethod((given, _context, done) =>
    ask({ name, value: given.map((variant) => variant.value), type: "method", decorated: false }).then(
      (statusCode) => done(null, { statusCode }),
    ),
  );
}

async function main() {
  const store = (name) => new ua.OPCUACertificateManager({ rootFolder: path.join(plan.folder, name) });
  const [applications, users] = [store("applications"), store("users")];
  const server = new ua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: plan.port,
    serverCertificateManager: applications,
    userCertificateManager: users,
    securityPolicies: ["None", "Basic256Sha256", "Aes256_Sha256_RsaPss"].map((name) => ua.SecurityPolicy[name]),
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
    answer: ({ asked, status }) => waiting.get(asked)(status),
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

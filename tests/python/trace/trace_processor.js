// Runs the WebAssembly build of Perfetto's trace processor, as the Perfetto UI does in a worker.
// Usage: node trace_processor.js UI_DIRECTORY <requests >replies. Both are TraceProcessorRpcStreams.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));

// What the engine expects of a browser. It fetches only its own .wasm file.
const worker = { console, setTimeout, performance, crypto: require("crypto").webcrypto, URL };
worker.self = worker;
worker.location = { href: "" };
worker.WorkerGlobalScope = class {};
worker.Uint8Array = Uint8Array;
worker.XMLHttpRequest = class {
  open(method, name) {
    this.response = read(name);
  }
  send() {}
};
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
setImmediate(() => port.onmessage({ data: fs.readFileSync(0) }));

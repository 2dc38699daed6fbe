// Preloaded into every Node.js process, so it only looks whether this one is a test runner.
"use strict";

const HOOKS = [
  [/\/(jest|jest-cli)\/bin\/jest\.js$|\/(react-scripts|craco)\/.*\btest\.js$/, "./jest_results.cjs"],
  [/\/vitest\/(vitest\.mjs|dist\/cli(-wrapper)?\.js)$/, "./vitest_results.cjs"],
  [/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.[cm]?js)?$/, "./mocha_results.cjs"],
];

function entryFile() {
  try {
    return require("fs").realpathSync(process.argv[1]);
  } catch {
    return process.argv[1] || "";
  }
}

function attach() {
  const entry = entryFile();
  const nodeTest = () => require("./node_test_results.cjs");
  if (process.env.NODE_TEST_CONTEXT) return nodeTest().attachToChild(entry);
  if (process.execArgv.includes("--test")) {
    const isolates = !/test-isolation[= ]none/.test([...process.execArgv, process.env.NODE_OPTIONS].join(" "));
    return isolates || nodeTest().attachToProcess("");
  }
  const hook = HOOKS.find(([pattern]) => pattern.test(entry));
  if (hook) return require(hook[1]).attach(entry);
  // A test file can also be run as a plain script.
  if (/test|spec/i.test(entry) && !entry.includes("/node_modules/")) nodeTest().attachToProcess(entry);
}

if (!process.env.FSM_INSIDE_RUNNER && require("worker_threads").isMainThread) attach();

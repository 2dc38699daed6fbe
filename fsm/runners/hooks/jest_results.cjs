// Adds a reporter to the configuration that Jest has read: one named on the command line would replace the project's.
"use strict";

const Module = require("module");
const { COLOUR, around, begin } = require("./record.cjs");

const ENDINGS = { passed: "passed", failed: "failed" }; // the rest are pending, todo, disabled and skipped
let record;

function attach() {
  around(Module, "_load", (load, request, ...rest) => {
    const loaded = load(request, ...rest);
    if (request !== "jest-config") return loaded;
    const readConfigs = async (argv, ...more) => adjusted(argv, await loaded.readConfigs(argv, ...more));
    return { __esModule: true, ...loaded, readConfigs };
  });
}

function adjusted(argv, read) {
  if (argv.showConfig || argv.listTests || argv.clearCache) return read;
  record = begin("FSM_RECORD_JEST");
  if (!record) return read;
  const globalConfig = {
    ...read.globalConfig,
    reporters: [...(read.globalConfig.reporters ?? [["default", {}]]), [__filename, {}]],
    bail: 0,
    updateSnapshot: "none",
    watch: false,
    watchAll: false,
    passWithNoTests: read.globalConfig.passWithNoTests || Boolean(record.selected),
  };
  // When it finds no test, Jest fails before it has any reporter.
  process.on("exit", (code) => code === 0 || Reporter.made || record.end());
  return { ...read, globalConfig: Object.freeze(globalConfig), configs: read.configs.map(narrowed) };
}

function narrowed(config) {
  if (!record.selected) return config;
  const kept = record.selected.map((path) => `(?!${path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?:/|$))`);
  return Object.freeze({ ...config, testPathIgnorePatterns: [...config.testPathIgnorePatterns, `^${kept.join("")}`] });
}

/** Errors cross from the workers as text. */
function failure(text) {
  const message = text.replace(COLOUR, "").replace(/^\s*● Test suite failed to run/, "");
  return { error: /^\s*(\w*(?:Error|Exception))\b/m.exec(message)?.[1] ?? "Error", message };
}

class Reporter {
  static attach = attach;

  constructor() {
    Reporter.made = true;
  }

  onTestResult(test, { testResults, testExecError, failureMessage }) {
    const project = test.context.config.displayName?.name;
    const scope = project ? [`[${project}]`] : [];
    for (const { ancestorTitles, title, status, failing, failureMessages } of testResults) {
      const ending = failing && status === "passed" ? "skipped" : (ENDINGS[status] ?? "skipped");
      const excuse = ending === "skipped" ? { message: failing ? "expected to fail" : status } : {};
      const facts = ending === "failed" ? failure(failureMessages[0] ?? "") : excuse;
      record.case(test.path, [...scope, ...ancestorTitles, title], ending, facts);
    }
    // A file without tests is an error to Jest, but it did load.
    if (testExecError && !/must contain at least one test/.test(testExecError.message)) {
      const facts = failure(testResults.length ? testExecError.stack || failureMessage : failureMessage);
      record.case(test.path, [], testResults.length ? "failed" : "unloaded", facts);
    }
  }

  onRunComplete() {
    record.end();
  }
}

module.exports = Reporter;

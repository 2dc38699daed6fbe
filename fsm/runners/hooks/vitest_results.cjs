// Reads the results from Vitest's own state: a reporter named on the command line would replace the project's.
"use strict";

const Module = require("module");
const { pathToFileURL } = require("url");
const { around, begin, failure } = require("./record.cjs");

function attach() {
  globalThis[Symbol.for("fsm.vitest")] = instrument;
  Module.register?.(pathToFileURL(require.resolve("./vitest_loader.mjs")));
}

function instrument(Vitest) {
  let record;
  around(Vitest.prototype, "start", async function (start, ...args) {
    record = begin("FSM_RECORD_VITEST");
    if (!record) return start(...args);
    this.config.watch = false; // Vitest 1 watches even without a terminal
    if (record.selected) this.config.passWithNoTests = true;
    for (const { config } of [this, ...this.projects]) {
      config.bail = 0;
      if (config.snapshotOptions) config.snapshotOptions.updateSnapshot = "none";
    }
    try {
      return await start(...args);
    } finally {
      write(record, this.state);
      record = null;
    }
  });
  around(Vitest.prototype, "runFiles", (runFiles, specifications, ...rest) => {
    // Before Vitest 2.1, a specification is a project and a file.
    const selected = specifications.filter((one) => !record || record.selects(one.moduleId ?? one[1]));
    return runFiles(selected, ...rest);
  });
}

function write(record, state) {
  let finished = true;
  const visit = (file, task, titles) => {
    const { state: status, errors = [], note } = task.result ?? {};
    const facts = errors.length ? failure(errors[0]) : {};
    if (task.tasks) {
      // A file or suite without tests is an error to Vitest, but it did load.
      if (status === "fail" && errors.length && !/^No test (suite )?found in/.test(errors[0].message)) {
        const isFile = task === file;
        record.case(file.filepath, isFile ? [] : titles, isFile && !task.tasks.length ? "unloaded" : "failed", facts);
      }
      for (const inner of task.tasks) visit(file, inner, [...titles, inner.name]);
    } else if (status === "fail") {
      record.case(file.filepath, titles, "failed", facts);
    } else if (status === "pass" && !task.fails) {
      record.case(file.filepath, titles, "passed");
    } else {
      finished &&= status !== "run";
      const message = note ?? (task.fails ? "expected to fail" : task.mode);
      record.case(file.filepath, titles, "skipped", { message });
    }
  };
  for (const file of state.getFiles()) visit(file, file, file.projectName ? [`[${file.projectName}]`] : []);
  // These fail the run though every test may have passed.
  for (const thrown of state.getUnhandledErrors()) {
    record.case(thrown?.VITEST_TEST_PATH ?? "", ["unhandled error"], "failed", failure(thrown));
  }
  if (finished) record.end();
}

module.exports = { attach };

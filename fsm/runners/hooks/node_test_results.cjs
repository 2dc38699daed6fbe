// Listens to node:test in the process that runs the tests. Adding a reporter instead would replace the default
// one, and would not see why a file did not load, or that it called process.exit(0).
"use strict";

const { EventEmitter } = require("events");
const { Readable } = require("stream");
const { around, begin, failure } = require("./record.cjs");

const VARIABLE = "FSM_RECORD_NODE";
const HANDLER_FAILED = 7;

/** `node --test` starts one of these for each file. */
function attachToChild(entry) {
  const record = begin(VARIABLE);
  if (!record) return;
  if (!record.selects(entry)) {
    record.end();
    process.exit(0);
  }
  const results = new Results(record, entry);
  onEvent((type, data) => results.take(type, data));
}

/** It counts as a runner only once it has a test of its own. */
function attachToProcess(entry) {
  let results;
  onEvent((type, data) => {
    if (results === undefined) {
      // A script that calls run() only passes on what its children report.
      const record = isFile(data) && entry ? null : begin(VARIABLE);
      results = record && new Results(record, entry);
    }
    results?.take(type, data);
  });
}

function isFile(data) {
  return data.nesting === 0 && /\.[cm]?[jt]sx?$/.test(data.name) && (data.file ?? data.name).endsWith(data.name);
}

function onEvent(listener) {
  let root;
  Object.defineProperty(Readable.prototype, "emit", {
    configurable: true,
    writable: true,
    value: function emit(type, data) {
      if (typeof type === "string" && type.startsWith("test:") && this.constructor.name === "TestsStream") {
        root ??= this;
        if (this === root) listener(type, data);
      }
      return EventEmitter.prototype.emit.apply(this, arguments);
    },
  });
}

class Results {
  constructor(record, entry) {
    Object.assign(this, { record, entry, titles: [], seen: false, failed: false, ended: false });
    process.on("uncaughtExceptionMonitor", (thrown) => (this.thrown ??= failure(thrown)));
    process.on("beforeExit", () => (this.ended = true));
    process.on("exit", (code) => this.close(code));
    // When the harness throws an error on from its own handler, Node.js ends without an exit event.
    around(process, "_fatalException", (handle, ...args) => {
      try {
        return handle(...args);
      } catch (thrown) {
        this.close(HANDLER_FAILED);
        throw thrown;
      }
    });
  }

  take(type, data) {
    if (type === "test:start") this.titles.splice(data.nesting, Infinity, data.name);
    else if (type === "test:plan" && data.nesting === 0) this.ended = true;
    else if (type === "test:pass" || type === "test:fail") this.result(type === "test:fail", data);
  }

  result(failed, data) {
    const file = this.entry || data.file || "";
    const titles = [...this.titles.slice(0, data.nesting), data.name];
    const { error, type } = data.details ?? {};
    const facts = failed ? failure(error?.cause instanceof Object ? error.cause : error) : {};
    const excuse = [data.todo, data.expectFailure, failed ? undefined : data.skip].find((mark) => mark || mark === "");
    if (isFile(data) && (!this.entry || this.entry.endsWith(data.name))) {
      if (failed) this.record.case(file, [], this.entry && this.seen ? "failed" : "unloaded", facts);
      this.failed ||= failed;
    } else if (excuse !== undefined && !(failed && data.expectFailure)) {
      if (type !== "suite") this.record.case(file, titles, "skipped", { message: excuse === true ? "" : excuse });
    } else if (type !== "suite" || (failed && error?.failureType !== "subtestsFailed")) {
      this.record.case(file, titles, failed ? "failed" : "passed", facts);
      this.failed ||= failed;
    }
    this.seen = true;
  }

  close(code) {
    if ((code !== 0 || (this.thrown && !this.ended)) && !this.failed && this.entry) {
      const facts = this.thrown ?? { message: `The file's process exited with code ${code}.` };
      this.record.case(this.entry, [], this.seen ? "failed" : "unloaded", facts);
    }
    if (this.ended || this.thrown) this.record.end();
  }
}

module.exports = { attachToChild, attachToProcess };

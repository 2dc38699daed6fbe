// One process's record of its tests, in the form that fsm.runners.hooked reads.
"use strict";

// Taken now, since tests mock them.
const { existsSync, openSync, readFileSync, writeSync } = require("fs");
const { isAbsolute, join, relative, resolve } = require("path");
const { fileURLToPath } = require("url");
const { stringify } = JSON;

const MESSAGE_KEPT = 2000;
const COLOUR = /\u001b\[[0-9;]*m/g;

class Record {
  constructor(folder) {
    const { checkout, selection, bin } = JSON.parse(readFileSync(join(folder, "setting.json"), "utf8"));
    this.checkout = checkout;
    this.selected = selection && selection.map((path) => resolve(checkout, path));
    this.file = openSync(join(folder, `${Date.now()}-${process.pid}.jsonl`), "a");
    this.add({ start: true });
    // A runner that a test starts is not part of the suite.
    process.env.FSM_INSIDE_RUNNER = "1";
    if (process.env.PATH) process.env.PATH = process.env.PATH.replace(`${bin}:`, "");
  }

  selects(file) {
    return !this.selected || this.selected.some((path) => `${file}/`.startsWith(`${path}/`));
  }

  /** `titles` are the suites' and then the test's. With none, the case is the file itself. */
  case(file, titles, ending, { error = "", message = "" } = {}) {
    const absolute = file.startsWith("file:") ? fileURLToPath(file) : file;
    const path = isAbsolute(absolute) ? relative(this.checkout, absolute) : absolute;
    const title = titles[titles.length - 1] ?? "";
    message = String(message).replace(COLOUR, "").trim().slice(0, MESSAGE_KEPT);
    this.add({ name: [path, ...titles].join("::"), ending, path, title, error, message });
  }

  end() {
    this.add({ end: true });
  }

  add(entry) {
    writeSync(this.file, `${stringify(entry)}\n`);
  }
}

/** Null for a runner that a test has started. */
function begin(variable) {
  const folder = process.env[variable];
  return folder && !process.env.FSM_INSIDE_RUNNER && existsSync(folder) ? new Record(folder) : null;
}

/** Anything can be thrown. */
function failure(thrown) {
  if (typeof thrown?.message !== "string") return { message: require("util").inspect(thrown) };
  const error = typeof thrown.name === "string" ? thrown.name : "Error";
  return { error, message: `${error}: ${thrown.message}` };
}

function around(owner, name, wrapper) {
  const original = owner[name];
  owner[name] = function (...args) {
    return wrapper.call(this, original.bind(this), ...args);
  };
}

module.exports = { COLOUR, around, begin, failure };

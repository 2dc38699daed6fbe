// Listens to Mocha's runner beside the project's reporter, since Mocha takes only one.
"use strict";

const { resolve } = require("path");
const { around, begin, failure } = require("./record.cjs");

function attach(entry) {
  const exported = require(entry.replace(/\/(bin|lib\/cli)\/[^/]+$/, ""));
  const { prototype } = exported.Mocha ?? exported.default ?? exported;
  let record;
  let unloaded = 0;

  function start(mocha) {
    record ??= begin("FSM_RECORD_MOCHA");
    if (!record) return false;
    // Files given with --file are set-up for all the others.
    const setUp = [mocha.options.file ?? []].flat().map((file) => resolve(file));
    mocha.files = mocha.files.filter((file) => record.selects(resolve(file)) || setUp.includes(resolve(file)));
    // A known failure must not hide what follows it. Suites take this from their parent as they load.
    mocha.bail(false).options.bail = false;
    if (record.selected) mocha.options.failZero = false;
    return true;
  }

  // One at a time, or the first file that does not load would stop the rest.
  around(prototype, "loadFilesAsync", async function (load, ...args) {
    if (!start(this)) return load(...args);
    const { files } = this;
    for (const file of files) {
      this.files = [file];
      try {
        await load(...args);
      } catch (thrown) {
        console.error("\n Exception during run:", thrown);
        record.case(resolve(file), [], "unloaded", failure(thrown));
        unloaded += 1;
      }
    }
    this.files = files;
    this.lazyLoadFiles(true);
  });

  around(prototype, "run", function (run, done) {
    if (!start(this)) return run(done);
    const runner = run((failures) => {
      record.end();
      done?.(failures + unloaded);
    });
    listen(record, runner, this.options);
    return runner;
  });
}

/** Writes at the exit: a test can still fail after it has passed, as by calling done() twice. */
function listen(record, runner, options) {
  const results = new Map();
  const note = (test, ending, facts) => {
    const key = test.id ?? test;
    if (results.get(key)?.[2] === "failed") return;
    const titles = test.titlePath().filter(Boolean);
    // A hook's title names the test that it happened to run for.
    if (test.type === "hook") titles.push(titles.pop().replace(/^(".*?" hook.*?) (for|in) ".*"$/s, "$1"));
    results.set(key, [test.file ?? test.parent?.file ?? "", titles, ending, facts]);
  };
  runner.on("pass", (test) => note(test, options.dryRun ? "skipped" : "passed"));
  runner.on("pending", (test) => note(test, "skipped"));
  // With --parallel, a file that does not load comes as an error outside any test, and without its name.
  const isOutside = (test) => options.parallel && test.title === "Uncaught error outside test suite";
  runner.on("fail", (test, thrown) => note(test, isOutside(test) ? "unloaded" : "failed", failure(thrown)));
  process.on("exit", () => results.forEach((result) => record.case(...result)));
}

module.exports = { attach };

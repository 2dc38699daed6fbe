// Hands Vitest's main class to vitest_results.cjs. Not every version exports it, and its file's name varies.

export async function load(url, context, next) {
  const loaded = await next(url, context);
  if (loaded.format !== "module" || !url.includes("/vitest/dist/")) return loaded;
  const source = Buffer.from(loaded.source).toString();
  if (!/^(class Vitest|(var|let|const) Vitest = class( \w+)?) \{/m.test(source)) return loaded;
  return { ...loaded, source: `${source}\n;globalThis[Symbol.for("fsm.vitest")](Vitest);\n` };
}

// Added by `fsm install pi`. `fsm uninstall pi` takes it out.
import { execFile } from "node:child_process";

const [PROGRAM, ...PREFIX] = __COMMAND__;
const ACTS = __ACTS__;

const fsm = (words, cwd, input = "") =>
  new Promise((resolve) => {
    const child = execFile(PROGRAM, [...PREFIX, ...words], { cwd }, (error, out, err) => resolve({ error, out, err }));
    child.stdin.on("error", () => {}).end(input);
  });

async function hook(event, ctx, fields) {
  const input = JSON.stringify({ session_id: ctx.sessionManager.getSessionId(), ...fields });
  const { error, out } = await fsm(["hook", "pi", event], ctx.cwd, input);
  return error || !out ? {} : JSON.parse(out);
}

export default function (pi) {
  for (const { verb, about, then } of ACTS) {
    pi.registerCommand(`fsm-${verb}`, {
      description: about,
      handler: async (_words, ctx) => {
        if (!then) ctx.abort();
        const { error, out, err } = await fsm([verb], ctx.cwd);
        if (!then) return ctx.ui.notify(out + err || String(error), error ? "warning" : "info");
        pi.sendUserMessage(`I ran \`fsm ${verb}\`, which said:\n\n${out}${err}\n${then}`, { deliverAs: "followUp" });
      },
    });
  }
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    if (toolName !== "bash" || !input.command.includes("fsm")) return;
    const { error, err } = await fsm(["hook", "pi", "shell"], ctx.cwd, JSON.stringify({ tool_input: input }));
    if (error?.code === 2) return { block: true, reason: err };
  });
  pi.on("tool_result", async (event, ctx) => {
    if (event.toolName.startsWith("mcp__fsm__")) await hook("tool", ctx, { tool_name: event.toolName });
  });
  pi.on("agent_before_settle", async (event, ctx) => {
    const { reason } = await hook("stop", ctx, { status: event.outcome });
    if (!reason) return;
    const message = { type: "custom_message", customType: "fsm", content: reason, display: true };
    return { entries: [...event.entries, message], continue: true };
  });
  pi.on("session_compact", async (_event, ctx) => {
    const content = (await hook("remind", ctx)).hookSpecificOutput?.additionalContext;
    if (content) pi.sendMessage({ customType: "fsm", content, display: false }, { deliverAs: "steer" });
  });
}

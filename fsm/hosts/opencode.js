// Added by `fsm install opencode`. `fsm uninstall opencode` takes it out.
import { execFile } from "node:child_process";

const [PROGRAM, ...PREFIX] = __COMMAND__;

export const Fsm = async ({ client, directory }) => {
  const hook = (event, session_id, fields) =>
    new Promise((resolve) => {
      const child = execFile(PROGRAM, [...PREFIX, "hook", "opencode", event], { cwd: directory }, (error, out, err) =>
        resolve(error?.code === 2 ? { refusal: err } : error || !out ? {} : JSON.parse(out)),
      );
      child.stdin.on("error", () => {}).end(JSON.stringify({ session_id, ...fields }));
    });

  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool !== "bash" || !args.command?.includes("fsm")) return;
      const { refusal } = await hook("shell", sessionID, { tool_input: args });
      if (refusal) throw new Error(refusal);
    },
    "tool.execute.after": async ({ tool, sessionID }) => {
      if (tool.startsWith("fsm_")) await hook("tool", sessionID, { tool_name: tool });
    },
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      const id = event.properties.sessionID;
      const last = (await client.session.messages({ path: { id }, query: { limit: 1 } })).data?.at(-1)?.info;
      // A session also goes idle when the person interrupts it or the model fails.
      if (last?.role !== "assistant" || last.error || !last.finish) return;
      const { reason } = await hook("stop", id);
      if (!reason) return;
      const model = { providerID: last.providerID, modelID: last.modelID };
      const body = { agent: last.agent, model, parts: [{ type: "text", text: reason }] };
      await client.session.promptAsync({ path: { id }, body });
    },
    "experimental.session.compacting": async ({ sessionID }, output) => {
      const text = (await hook("remind", sessionID)).hookSpecificOutput?.additionalContext;
      if (text) output.context.push(`Keep this in the summary: ${text}`);
    },
  };
};

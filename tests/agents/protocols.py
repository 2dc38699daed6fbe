"""The four wire protocols of model APIs, as far as the agent CLIs need them."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

# Of each request. Only Anthropic's figure for the input leaves out what was cached.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 4000, 100
PROMPT_TOKENS = INPUT_TOKENS + CACHED_TOKENS


@dataclass
class Request:
    """What a CLI sent, in any protocol. `results` are those of the tool calls so far, oldest first."""

    cli: str
    body: dict = field(repr=False)
    prompt: str
    tools: list[str]
    results: list[str]
    continued: bool
    earlier: str = field(default="", repr=False)  # the turns before this one, if the conversation was resumed

    @property
    def session(self):
        """Claude Code repeats a refused request whatever its settings say, but names its session."""
        return self.body.get("metadata", {}).get("user_id")


def _text(content):
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    return content.get("text", "") if isinstance(content, dict) else content or ""


def _request(cli, body, messages, key, tools, results):
    """The prompt is all that the user said before the model first spoke, with what the CLI added to it."""
    spoke = [m.get("role") in ("assistant", "model") or m.get("type") == "function_call" for m in messages]
    opening = messages[: spoke.index(True)] if any(spoke) else messages
    prompt = _text([message[key] for message in opening if message.get("role") == "user"])
    return Request(cli, body, prompt, tools, results, any(spoke))


def latest_turn(body):
    """The request as if it began with fsm's latest prompt, and what came before that."""
    name = next(name for name in ("messages", "input", "contents") if name in body)
    key, messages = "parts" if name == "contents" else "content", body[name]
    prompts = [n for n, one in enumerate(messages) if one.get("role") == "user" and "<turn>\n" in _text(one[key])]
    if len(prompts) < 2:
        return body, ""
    # The last tool result of the turn before may share a message with the prompt.
    text = _text(messages[prompts[-1]][key])
    first = {"role": "user", key: [{"type": "text", "text": text}]}
    return body | {name: [first, *messages[prompts[-1] + 1 :]]}, json.dumps(messages[: prompts[-1]])


def _named(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _unnamed(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


class Messages:
    """Anthropic."""

    def parse(self, cli, body):
        blocks = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]]
        results = [_text(block.get("content")) for block in blocks if block["type"] == "tool_result"]
        tools = [tool["name"] for tool in body.get("tools", ())]
        return _request(cli, body, body["messages"], "content", tools, results)

    def say(self, request, text):
        return self._stream(request, {"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")

    def call(self, request, call_id, name, arguments):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        return self._stream(request, block, delta, "tool_use")

    def _stream(self, request, block, delta, stop):
        usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": OUTPUT_TOKENS}
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant"}
        message |= {"model": request.body["model"], "content": [], "usage": usage}
        return _named(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        )

    def error(self, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def limit(self, seconds, at):
        headers = {"retry-after": seconds, "anthropic-ratelimit-unified-status": "rejected"}
        headers |= {"anthropic-ratelimit-unified-reset": at}
        headers |= {"anthropic-ratelimit-unified-representative-claim": "five_hour"}
        return headers, {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}


class Responses:
    """OpenAI's Responses API. Tools of an MCP server come in a namespace, named here as `namespace.tool`."""

    def parse(self, cli, body):
        items = body["input"]
        results = [_text(item["output"]) for item in items if item.get("type") == "function_call_output"]
        tools = []
        for tool in body.get("tools", ()):
            name = tool.get("name", tool["type"])
            tools += [f"{name}.{inner['name']}" for inner in tool.get("tools", ())] or [name]
        return _request(cli, body, items, "content", tools, results)

    def say(self, request, text):
        content = [{"type": "output_text", "text": text}]
        return self._stream({"type": "message", "id": "msg_1", "role": "assistant", "content": content})

    def call(self, request, call_id, name, arguments):
        namespace, _, name = name.rpartition(".")
        item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        return self._stream(item | ({"namespace": namespace} if namespace else {}))

    def _stream(self, item):
        usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage |= {
            "total_tokens": PROMPT_TOKENS + OUTPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }
        return _named(
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
        )

    def error(self, message):
        return {"error": {"type": "invalid_request_error", "message": message}}

    def limit(self, seconds, at):
        return {}, {"error": {"type": "usage_limit_reached", "message": "Slow down.", "resets_at": at}}


class ChatCompletions:
    """OpenAI's older API, which most other providers speak too."""

    def parse(self, cli, body):
        results = [_text(message["content"]) for message in body["messages"] if message["role"] == "tool"]
        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        return _request(cli, body, body["messages"], "content", tools, results)

    def say(self, request, text):
        return self._stream(request, {"content": text}, "stop")

    def call(self, request, call_id, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        calls = [{"index": 0, "id": call_id, "type": "function", "function": function}]
        return self._stream(request, {"tool_calls": calls}, "tool_calls")

    def _stream(self, request, delta, stop):
        chunk = {
            "id": "chat_1",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": request.body["model"],
        }
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        usage |= {
            "total_tokens": PROMPT_TOKENS + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }
        first = chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        final = chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}
        return _unnamed(first, final) + "data: [DONE]\n\n"

    error = Responses.error

    def limit(self, seconds, at):
        message = f"Rate limit reached. Please try again in {seconds}s."
        return {"retry-after": seconds}, {"error": {"type": "rate_limit_exceeded", "message": message}}


class GenerateContent:
    """Google."""

    def parse(self, cli, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        results = [response.get("output") or json.dumps(response) for response in responses]
        tools = [f["name"] for tool in body.get("tools", ()) for f in tool.get("functionDeclarations", ())]
        return _request(cli, body, body["contents"], "parts", tools, results)

    def say(self, request, text):
        return self._stream({"text": text})

    def call(self, request, call_id, name, arguments):
        return self._stream({"functionCall": {"id": call_id, "name": name, "args": arguments}})

    def _stream(self, part):
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": PROMPT_TOKENS, "cachedContentTokenCount": CACHED_TOKENS}
        usage |= {"candidatesTokenCount": OUTPUT_TOKENS - 30, "thoughtsTokenCount": 30}
        usage |= {"totalTokenCount": PROMPT_TOKENS + OUTPUT_TOKENS}
        return _unnamed({"candidates": [candidate], "usageMetadata": usage})

    def error(self, message):
        return {"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": message}}

    def limit(self, seconds, at):
        details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]
        message = f"You exceeded your current quota. Please retry in {seconds}s."
        return {}, {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}}


BY_PATH_ENDING = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": ChatCompletions(),
    ":streamGenerateContent": GenerateContent(),
}

"""Pointing the real agent CLIs at the scripted model, and at nothing else."""

import json
import os
import shutil

from fsm.protocol.tokens import Tokens
from tests.agents.protocols import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS

MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-scripted",
    "pi": "scripted/model",
    "opencode": "scripted/model",
    "gemini": "gemini-2.5-pro",
    "grok": "scripted",
}
CLIS = tuple(MODELS)
# Of one request, at $3 and $15 a million tokens. Only claude has a price for those from the cache.
COSTS = {"claude": 0.0057, "pi": 0.0045, "opencode": 0.0045}
_INHERITED = ("PATH", "LANG", "LC_ALL", "TMPDIR", "TZ", "PYTHONDONTWRITEBYTECODE")


def tokens_of(requests):
    return Tokens(input=requests * INPUT_TOKENS, cached=requests * CACHED_TOKENS, output=requests * OUTPUT_TOKENS)


def require(*clis):
    missing = [cli for cli in clis if not shutil.which(cli)]
    assert not missing, f"{', '.join(missing)} not on PATH. Run these tests with .ci/agents"


def cli_env(server, home):
    """A complete environment in which each CLI talks to `server`. Its settings are written under `home`.

    No login or key is inherited. The server is also the proxy for all other hosts, and refuses them.
    """
    for name, settings in _settings(server.url).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(settings if isinstance(settings, str) else json.dumps(settings))
    proxy = {"http_proxy": server.url, "https_proxy": server.url, "no_proxy": "127.0.0.1,localhost"}
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **proxy,
        **{name.upper(): value for name, value in proxy.items()},
        "HOME": str(home),
        "SHELL": shutil.which("bash"),
        "NODE_USE_ENV_PROXY": "1",
        "NODE_NO_WARNINGS": "1",
        "DO_NOT_TRACK": "1",
        "npm_config_offline": "true",
        "ANTHROPIC_BASE_URL": f"{server.url}/claude",
        "ANTHROPIC_API_KEY": "made-up-4f9c2e71",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",  # Else MCP tools are offered only after a search.
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "GOOGLE_GEMINI_BASE_URL": f"{server.url}/gemini",
        "GEMINI_API_KEY": "made-up-4f9c2e71",
        "GROK_DISABLE_AUTOUPDATER": "1",
        "XAI_API_KEY": "made-up-4f9c2e71",
    }


def _settings(url):
    price = {"input": 3, "output": 15}
    return {
        ".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n",
        ".codex/config.toml": f"""
model = "{MODELS["codex"]}"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/codex/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
""",
        ".grok/config.toml": f"""
features = {{ telemetry = false, remote_fetch = false, feedback = false }}
models.default = "scripted"

[model.scripted]
model = "grok-scripted"
base_url = "{url}/grok/v1"
api_key = "made-up-4f9c2e71"
api_backend = "chat_completions"
max_retries = 0
""",
        ".pi/agent/settings.json": {"retry": {"enabled": False}},
        ".pi/agent/models.json": {
            "providers": {
                "scripted": {
                    "baseUrl": f"{url}/pi/v1",
                    "api": "openai-completions",
                    "apiKey": "made-up-4f9c2e71",
                    "models": [{"id": "model", "cost": price | {"cacheRead": 0, "cacheWrite": 0}}],
                }
            }
        },
        ".config/opencode/opencode.json": {
            "enabled_providers": ["scripted"],
            "provider": {
                "scripted": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": f"{url}/opencode/v1", "apiKey": "made-up-4f9c2e71"},
                    "models": {"model": {"cost": price}},
                }
            },
        },
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        },
    }

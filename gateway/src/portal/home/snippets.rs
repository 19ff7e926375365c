//! What to paste into each common client. `docs/reference/clients.md` has the same recipes.

use serde_json::json;

pub(super) struct Snippet {
    pub client: &'static str,
    /// What to do with the text.
    pub advice: &'static str,
    pub text: String,
}

pub(super) fn snippets(id: &str, url: &str) -> [Snippet; 6] {
    // Several clients take no dot in a server's name.
    let name = &id.replace('.', "-");
    // Quoting fails only for a NUL, which neither an id nor a URL has.
    let command = |words: &[&str]| shlex::try_join(words.iter().copied()).unwrap_or_default();
    let snippet = |client, advice, text| Snippet { client, advice, text };
    let add_with = |program| command(&[program, "mcp", "add", "--transport", "http", name, url]);
    let vs_code = json!({"servers": {name: {"type": "http", "url": url}}});
    let cursor = json!({"mcpServers": {name: {"url": url}}});
    [
        snippet("Claude Code", "Run this, then claude mcp login with the same name", add_with("claude")),
        snippet("Codex", "Run this", command(&["codex", "mcp", "add", name, "--url", url])),
        snippet("Gemini CLI", "Run this, then sign in with /mcp auth", add_with("gemini")),
        snippet("VS Code", "Put this in .vscode/mcp.json", format!("{vs_code:#}")),
        snippet("Cursor", "Put this in .cursor/mcp.json", format!("{cursor:#}")),
        snippet("Others", "If one takes no URL, have it start this", command(&["npx", "mcp-remote", url])),
    ]
}

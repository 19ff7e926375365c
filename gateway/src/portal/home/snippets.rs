//! What to paste into each common client. `docs/clients.md` has the same recipes.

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
    let in_terminal = "Run this in a terminal";
    [
        snippet("Claude Code", in_terminal, command(&["claude", "mcp", "add", "--transport", "http", name, url])),
        snippet("Codex", in_terminal, command(&["codex", "mcp", "add", name, "--url", url])),
        snippet("Gemini CLI", in_terminal, command(&["gemini", "mcp", "add", "--transport", "http", name, url])),
        snippet(
            "VS Code",
            "Put this in .vscode/mcp.json",
            json!({"servers": {name: {"type": "http", "url": url}}}).to_string(),
        ),
        snippet("Cursor", "Put this in .cursor/mcp.json", json!({"mcpServers": {name: {"url": url}}}).to_string()),
        snippet("Clients that only start programs", "Have it run this", command(&["npx", "mcp-remote", url])),
    ]
}

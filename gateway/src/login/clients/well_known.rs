//! The common clients. Their documents are known here, so that they sign in on a gateway that cannot reach the internet.

const CHATGPT_REDIRECT: &str = "https://chatgpt.com/connector_platform_oauth_redirect";
const VS_CODE_REDIRECT: &str = "https://vscode.dev/redirect";
const REDIRECT_URIS: [&str; 5] = [
    "https://claude.ai/api/mcp/auth_callback",
    VS_CODE_REDIRECT,
    "https://www.cursor.com/agents/mcp/oauth/callback",
    "cursor://anysphere.cursor-mcp/oauth/callback",
    CHATGPT_REDIRECT,
];

pub fn is_redirect_uri(uri: &str) -> bool {
    REDIRECT_URIS.contains(&uri) || uri.strip_prefix("https://chatgpt.com/connector/oauth/").is_some_and(is_callback_id)
}

/// The name and the redirect URIs in the metadata document at `url`.
pub fn document(url: &str) -> Option<(&'static str, Vec<String>)> {
    let on_loopback = |path: &str| vec![format!("http://127.0.0.1{path}"), format!("http://localhost{path}")];
    Some(match url {
        "https://claude.ai/oauth/claude-code-client-metadata" => ("Claude Code", on_loopback("/callback")),
        "https://vscode.dev/oauth/client-metadata.json" => {
            ("Visual Studio Code", vec!["http://127.0.0.1/".to_owned(), VS_CODE_REDIRECT.to_owned()])
        }
        "https://chatgpt.com/oauth/client.json" => ("ChatGPT", vec![CHATGPT_REDIRECT.to_owned()]),
        "https://chatgpt.com/oauth/codex/client.json" => ("Codex", on_loopback("/callback")),
        _ => {
            let id = url.strip_prefix("https://chatgpt.com/oauth/codex/")?.strip_suffix("/client.json");
            ("Codex", on_loopback(&format!("/callback/{}", id.filter(|id| is_callback_id(id))?)))
        }
    })
}

fn is_callback_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

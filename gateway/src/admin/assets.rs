//! The console's files, which are part of the binary.

struct Asset {
    name: &'static str,
    text: &'static str,
}

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(Asset { name: $name, text: include_str!(concat!("console/", $name)) }),*]
    };
}

const ASSETS: &[Asset] = embed![
    "index.html",
    "icon.svg",
    "style.css",
    "tool.css",
    "api.js",
    "arguments.js",
    "caller.js",
    "calls.js",
    "catalogue.js",
    "charts.js",
    "dom.js",
    "example.js",
    "explanation.js",
    "format.js",
    "health.js",
    "json.js",
    "live.js",
    "main.js",
    "markdown.js",
    "manage/api.js",
    "manage/blocks.js",
    "manage/dialog.js",
    "manage/form.js",
    "manage/keys.js",
    "manage/list.js",
    "manage/page.js",
    "manage/style.css",
    "manage/tenant-form.js",
    "manage/tenants.js",
    "manage/usage.js",
    "manage/values.js",
    "mcp.js",
    "oauth.js",
    "outcome.js",
    "place.js",
    "presses.js",
    "route.js",
    "schema.js",
    "server.js",
    "servers.js",
    "session.js",
    "sign-in.js",
    "status.js",
    "tool.js",
    "trial.js",
    "widgets.js",
];

/// The content type and the text of the file at the URL path `path`.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let asset = ASSETS.iter().find(|asset| asset.name == name)?;
    let (_, extension) = asset.name.rsplit_once('.')?;
    let content_type = match extension {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, asset.text))
}

//! The console's files, which are part of the binary.

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("console/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "index.html",
    "icon.svg",
    "style.css",
    "api.js",
    "caller.js",
    "calls.js",
    "catalogue.js",
    "charts.js",
    "dom.js",
    "format.js",
    "main.js",
    "mcp.js",
    "route.js",
    "schema.js",
    "server.js",
    "servers.js",
    "sign-in.js",
    "tool.js",
    "trial.js",
    "widgets.js",
];

/// The content type and the text at `path`.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, text))
}

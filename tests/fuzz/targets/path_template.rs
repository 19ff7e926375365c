//! Whatever the template and the value, a request stays below the base URL, also for a server that decodes first.
#![no_main]

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use toolgate_core::{Call, Handler};
use toolgate_fuzz::BASE;
use toolgate_openapi::OpenApiHandler;
use url::Url;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some([template, style, value]) = toolgate_fuzz::lines(input) else { return };
    let (explode, reserved) = (style.contains('*'), style.contains('+'));
    let style = style.trim_matches(['*', '+']);
    let parameter =
        json!({"name": "p", "in": "path", "style": style, "explode": explode, "allowReserved": reserved, "schema": {}});
    let document = json!({"openapi": "3.2.0", "paths": {template: {"get": {"parameters": [parameter]}}}});
    let Ok(handler) = toolgate_fuzz::load_spec(document.to_string().as_bytes()) else { return };
    let Some(sent) = url_for(&handler, serde_json::from_str(value).unwrap_or_else(|_| value.into())) else { return };

    let url = Url::parse(&sent).unwrap();
    let path = sent.split('?').next().unwrap();
    assert!(path.starts_with(&format!("{BASE}/")) && url.fragment().is_none(), "{sent}");
    assert_eq!(path, &url[..url::Position::AfterPath], "a URL parser changes the path");
    assert!(sent.parse::<http::Uri>().is_ok(), "{sent}");
    assert!(percent_decode_str(url.path()).decode_utf8_lossy().split(['/', '\\']).all(|it| it != ".."), "{sent}");
    // Only a template that asks for it lets a value span segments.
    if let Some(plain) =
        url_for(&handler, "x".into()).filter(|_| !reserved && !template.contains(['+', '*', '=', ':', '<', '[', '(']))
    {
        assert_eq!(plain.split('?').next().unwrap().matches('/').count(), path.matches('/').count(), "{sent}");
    }
});

/// Where the first tool goes when each of its arguments is `value`.
fn url_for(handler: &OpenApiHandler, value: Value) -> Option<String> {
    let tool = &handler.tools().tools().first()?.clone();
    let arguments: Map<_, _> = tool.parameters.iter().map(|it| (it.argument.clone(), value.clone())).collect();
    let arguments = arguments.into();
    let call = Call::plain(tool, &arguments);
    Some(handler.preview(call).ok()?.lines().next()?.strip_prefix("GET ")?.to_owned())
}

//! Reading the home page, and using its forms.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{Browser, Page, SignInWorld, form_of};
use toolgate_tests::{Gateway, PUBLIC_URL};

pub fn two_servers(world: &SignInWorld) -> Value {
    json!({"a": world.server(json!({})), "b": world.server(json!({}))})
}

pub async fn start() -> (SignInWorld, Gateway) {
    let world = SignInWorld::new().await;
    let gateway = world.gateway(two_servers(&world)).await;
    (world, gateway)
}

/// `path` follows `public_url`.
pub async fn visit(browser: &mut Browser, path: &str) -> Page {
    browser.open(&format!("{PUBLIC_URL}{path}")).await
}

/// Each piece of `html` between `start` and `end`, as a browser would read it.
pub fn between(html: &str, start: &str, end: &str) -> Vec<String> {
    let references = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    let decoded = |piece: &str| references.iter().fold(piece.to_owned(), |text, (from, to)| text.replace(from, to));
    html.split(start).skip(1).map(|rest| decoded(rest.split_once(end).unwrap().0)).collect()
}

pub fn listed_servers(page: &Page) -> Vec<String> {
    assert_eq!(page.status(), 200, "{page:?}");
    between(page.text(), "<summary><span><strong>", "<")
}

/// The path of the page's link to its next page.
pub fn next_page(page: &Page) -> Option<String> {
    let before = page.text().split_once(r#"" rel="next""#)?.0;
    Some(before.rsplit_once('"').unwrap().1.replace("&#38;", "&").split('#').next().unwrap().to_owned())
}

pub struct Form {
    pub action: String,
    pub sealed: String,
}

impl Form {
    /// The first on `page` that has `text`.
    pub fn with(page: &Page, text: &str) -> Self {
        let forms = between(page.text(), "<form", "</form>");
        let form = forms.iter().find(|form| form.contains(text)).unwrap_or_else(|| panic!("no {text} on {page:?}"));
        let attribute = |start| between(form, start, "\"").remove(0);
        Self { action: attribute(r#"action=""#), sealed: attribute(r#"name="form" value=""#) }
    }

    pub async fn send(&self, browser: &mut Browser) -> Page {
        let body = form_of(&json!({"form": self.sealed}));
        let first = browser.step(&format!("{PUBLIC_URL}{}", self.action), Some(body)).await;
        browser.follow(first).await
    }
}

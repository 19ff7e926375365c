//! One person's browser, without scripts.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::query::{form_of, query_value};
use crate::{Gateway, PUBLIC_URL, Reply, http_client, merged};

/// It is signed in at each of `sites`. It reaches [`PUBLIC_URL`] at each of `replicas` in turn, and visits nothing else.
pub struct Browser {
    pub person: String,
    pub replicas: Vec<String>,
    pub sites: Vec<String>,
    /// The gateway's.
    pub cookies: BTreeMap<String, String>,
    /// The path of `public_url`, which a proxy strips.
    pub root: &'static str,
    http: reqwest::Client,
}

/// Where a browser ended up. Without a `reply`, it was sent to `url` and did not go there.
#[derive(Clone, Debug)]
pub struct Page {
    pub url: String,
    pub reply: Option<Reply>,
}

impl Browser {
    pub fn new(person: &str, replicas: &[&Gateway], sites: &[&str]) -> Self {
        Self {
            person: person.to_owned(),
            replicas: replicas.iter().map(|gateway| gateway.base.clone()).collect(),
            sites: sites.iter().map(|site| format!("{site}/")).collect(),
            cookies: BTreeMap::new(),
            root: "",
            http: http_client().redirect(reqwest::redirect::Policy::none()).build().unwrap(),
        }
    }

    /// Follows a link, and its redirects.
    pub async fn open(&mut self, url: &str) -> Page {
        let first = self.step(url, None).await;
        self.follow(first).await
    }

    /// Submits the page's first form, and follows the redirects.
    pub async fn press(&mut self, page: &Page, decision: &str) -> Page {
        let first = self.submit(page, json!({"decision": decision})).await;
        self.follow(first).await
    }

    /// Opens `url`, and allows whatever is asked.
    pub async fn agree(&mut self, url: &str) -> Page {
        let mut page = self.open(url).await;
        while page.text().contains(r#"value="allow""#) && page.status() == 200 {
            page = self.press(&page, "allow").await;
        }
        page
    }

    /// Submits the page's first form with `fields` besides its hidden ones. It follows no redirect.
    pub async fn submit(&mut self, page: &Page, fields: Value) -> Page {
        let form = page.text().split_once("<form").unwrap_or_else(|| panic!("no form on {page:?}")).1;
        let form = form.split_once("</form>").unwrap().0;
        let hidden = form.split(r#"<input type="hidden""#).skip(1);
        let hidden: Value = hidden.map(|tag| (attribute(tag, "name"), attribute(tag, "value"))).collect();
        let action = url::Url::parse(&page.url).unwrap().join(&attribute(form, "action")).unwrap();
        self.step(action.as_str(), Some(form_of(&merged(hidden, fields)))).await
    }

    pub async fn follow(&mut self, mut page: Page) -> Page {
        while let Some(url) = page.next_url() {
            page = self.step(&url, None).await;
        }
        page
    }

    /// Makes one request.
    pub async fn step(&mut self, url: &str, form: Option<String>) -> Page {
        let path = url.strip_prefix(PUBLIC_URL).and_then(|path| path.strip_prefix(self.root));
        let (target, cookies) = if let Some(path) = path {
            self.replicas.rotate_left(1);
            let cookies: Vec<String> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            (format!("{}{path}", self.replicas.last().unwrap()), cookies.join("; "))
        } else if self.sites.iter().any(|site| url.starts_with(site)) {
            (url.to_owned(), format!("person={}", self.person))
        } else {
            return Page { url: url.to_owned(), reply: None };
        };
        let request = match form {
            Some(form) => {
                let request = self.http.post(target).header("origin", PUBLIC_URL);
                request.header("content-type", "application/x-www-form-urlencoded").body(form)
            }
            None => self.http.get(target),
        };
        let reply =
            Reply::read(request.header("cookie", cookies).header("accept", "text/html").send().await.unwrap()).await;
        for line in reply.headers.get_all("set-cookie").iter().filter(|_| path.is_some()) {
            let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        Page { url: url.to_owned(), reply: Some(reply) }
    }
}

impl Page {
    /// 0 if it was not visited.
    pub fn status(&self) -> u16 {
        self.reply.as_ref().map_or(0, |reply| reply.status)
    }

    pub fn text(&self) -> &str {
        self.reply.as_ref().map_or("", |reply| &reply.body)
    }

    /// A parameter of the URL that the browser was sent to, and did not visit.
    pub fn told(&self, name: &str) -> Option<String> {
        query_value(&self.url, name).filter(|_| self.reply.is_none())
    }

    pub fn next_url(&self) -> Option<String> {
        let reply = self.reply.as_ref().filter(|reply| matches!(reply.status, 302 | 303))?;
        Some(url::Url::parse(&self.url).unwrap().join(reply.header("location")).unwrap().into())
    }
}

fn attribute(tag: &str, name: &str) -> String {
    let value = tag.split_once(&format!(r#" {name}=""#)).unwrap().1.split_once('"').unwrap().0;
    value.replace("&#38;", "&")
}

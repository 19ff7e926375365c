//! Keeping hidden fields out of the response headers that a result shows.
//!
//! Any part of a URL can repeat a field, so a link keeps only the parameters that choose a page. Those and the other
//! headers are withheld where they hold a value that was taken out of the body.

use foldhash::HashSet;
use percent_encoding::percent_decode_str;
use toolgate_core::budget;
use toolgate_core::json::{JsonError, JsonText, Kind, Reader};
use toolgate_core::paging::is_paging_header;

use crate::catalogue::search::split_words;

const WITHHELD: &str = "(withheld)";
const COUNTER_WORDS: [&str; 9] = ["page", "limit", "offset", "size", "count", "total", "skip", "top", "max"];
/// What stands beside those in a name such as `x-ratelimit-limit` or `maxresults`.
const COUNTER_QUALIFIERS: &str = "x wp per next prev previous first last current number num no index pages paging \
    pagination rate ratelimit remaining reset result results item items records rows pagesize perpage maxresults totalpages";
const CURSOR_WORDS: [&str; 9] = ["cursor", "after", "before", "since", "start", "token", "marker", "continu", "next"];
/// A shorter value is inside many a cursor by chance, so it counts only if it is all of one.
const MIN_EMBEDDED_BYTES: usize = 6;
/// Each value is compared with the whole body.
const MAX_COMPARED_VALUES: usize = 16;
const MAX_COMPARED_BYTES: usize = 4096;
const BYTES_PER_STEP: usize = 16;

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Empty,
    Json {
        whole: &'a JsonText,
        allowed: &'a JsonText,
    },
    /// Nothing tells which values it hides.
    Other,
}

/// `is_hidden` tells the names of fields that are hidden wherever they are.
pub fn hide_in_headers(headers: &mut [(String, String)], is_hidden: &dyn Fn(&str) -> bool, body: Body<'_>) {
    let mut filter = HeaderFilter { is_hidden, body, compared: 0 };
    for (name, value) in headers {
        match name.as_str() {
            "retry-after" | "content-range" | "content-type" | "content-length" | "allow" => {}
            "location" | "content-location" | "operation-location" | "azure-asyncoperation" => {
                *value = WITHHELD.to_owned();
            }
            "link" => *value = filter.links(value),
            // A header that the spec declares stands in for a body, and can be any field.
            other if !is_paging_header(other) && !matches!(other, "etag" | "last-modified") => {
                *value = WITHHELD.to_owned();
            }
            _ if value.starts_with(['/', '?']) || value.contains("://") => *value = filter.paging_query(value),
            _ if filter.may_show(name, value) => {}
            _ => *value = WITHHELD.to_owned(),
        }
    }
}

struct HeaderFilter<'a> {
    is_hidden: &'a dyn Fn(&str) -> bool,
    body: Body<'a>,
    compared: usize,
}

impl HeaderFilter<'_> {
    /// The links to other pages, each with nothing but its paging parameters and its relation.
    fn links(&mut self, header: &str) -> String {
        let mut links = Vec::new();
        for (url, parameters) in header.split('<').filter_map(|link| link.split_once('>')) {
            if let Some(relation) = paging_relation(parameters) {
                links.push(format!("<{}>; rel=\"{relation}\"", self.paging_query(url)));
            }
        }
        if links.is_empty() { WITHHELD.to_owned() } else { links.join(", ") }
    }

    fn paging_query(&mut self, url: &str) -> String {
        let without_fragment = url.split('#').next().unwrap_or_default();
        let query = without_fragment.split_once('?').map_or("", |(_, query)| query);
        let mut kept = Vec::new();
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            if has_word(name, &COUNTER_WORDS) || has_word(name, &CURSOR_WORDS) {
                kept.push(format!("{name}={}", if self.may_show(name, value) { value } else { WITHHELD }));
            }
        }
        if kept.is_empty() { WITHHELD.to_owned() } else { format!("?{}", kept.join("&")) }
    }

    fn may_show(&mut self, name: &str, value: &str) -> bool {
        if (self.is_hidden)(name) {
            return false;
        }
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        if (is_number && names_counter(name)) || matches!(value, "true" | "false") {
            return true;
        }
        match self.body {
            Body::Empty => true,
            Body::Other => false,
            Body::Json { .. } if self.compared == MAX_COMPARED_VALUES || value.len() > MAX_COMPARED_BYTES => false,
            Body::Json { whole, allowed } => {
                self.compared += 1;
                let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
                let spellings = [value.to_owned(), decode(value), decode(&value.replace('+', " "))];
                let Some(found) = scalars_in(whole, &spellings) else { return false };
                found.is_empty() || scalars_in(allowed, &spellings).is_some_and(|shown| found.is_subset(&shown))
            }
        }
    }
}

/// A number under such a name counts things, and is no field of theirs. `account` and `credit_limit` are not.
fn names_counter(name: &str) -> bool {
    let name = percent_decode_str(name).decode_utf8_lossy();
    let is_known = |word: &str| COUNTER_WORDS.contains(&word) || COUNTER_QUALIFIERS.split(' ').any(|it| it == word);
    has_word(&name, &COUNTER_WORDS) && split_words(&name).all(|word| is_known(&word))
}

fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    words.iter().any(|word| name.contains(word))
}

/// `parameters` is what follows a link's URL.
fn paging_relation(parameters: &str) -> Option<&'static str> {
    let mut pairs = parameters.split([';', ',']).filter_map(|parameter| parameter.split_once('='));
    let (_, relations) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
    let is_stated = |known: &&str| relations.split(['"', ' ']).any(|relation| relation.eq_ignore_ascii_case(known));
    ["next", "prev", "previous", "first", "last"].into_iter().find(is_stated)
}

/// The strings and numbers of `json` that one of `texts` holds. `None` if not all of them could be looked at.
fn scalars_in(json: &JsonText, texts: &[String]) -> Option<HashSet<String>> {
    let mut found = HashSet::default();
    collect_scalars(&mut Reader::of_checked(json).ok()?, texts, &mut found).ok()?;
    budget::spend(0).ok()?;
    Some(found)
}

fn collect_scalars(reader: &mut Reader<'_>, texts: &[String], found: &mut HashSet<String>) -> Result<(), JsonError> {
    if budget::spend(1 + texts.iter().map(String::len).sum::<usize>() / BYTES_PER_STEP).is_err() {
        return reader.skip();
    }
    let scalar = match reader.kind()? {
        Kind::Object => return reader.members(|reader, _| collect_scalars(reader, texts, found)),
        Kind::Array => return reader.items(|reader| collect_scalars(reader, texts, found)),
        Kind::String => serde_json::from_str(reader.raw()?).unwrap_or_default(),
        _ => reader.raw()?.to_owned(),
    };
    if texts.iter().any(|text| *text == scalar || (scalar.len() >= MIN_EMBEDDED_BYTES && text.contains(&scalar))) {
        found.insert(scalar);
    }
    Ok(())
}

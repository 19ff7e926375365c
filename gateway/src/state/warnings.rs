//! What works, but perhaps not as was meant. `check`, a resource's status and the console give the same warnings.

use std::borrow::Cow;

use toolgate_core::settings::{ConfigError, Size};

use super::origin::Origin;
use super::server::Server;
use super::{long_names, sign_in_warnings};

/// Models choose worse well before this many tools, and some model APIs take no more.
const MAX_LISTED_TOOLS: usize = 128;
/// This is about 25,000 tokens.
const MAX_LISTING_BYTES: usize = 100 * 1024;

/// It becomes text only when it is described, so counting those of every server is cheap.
pub enum Warning<'a> {
    HeldBack(&'a ConfigError),
    Setting(Cow<'a, ConfigError>),
    /// Of a spec or an upstream's listing, and so the same for all servers that share it.
    Source {
        name: &'a str,
        text: &'a str,
    },
    /// The field of a `redact` rule looks like a path or a glob.
    RedactedPath {
        position: usize,
        field: &'a str,
    },
    LongNames,
    TooBig,
}

impl<'a> Warning<'a> {
    pub fn all_of(server: &'a Server) -> impl Iterator<Item = Self> {
        let besides_held = server.warnings_besides_held();
        let held = server.warnings.iter().take(server.warnings.len() - besides_held.len());
        let of_sign_in = sign_in_warnings::of_server(server).into_iter().map(Cow::Owned);
        let of_sources = server.sources.iter().flat_map(|source| {
            let name = source.view.catalogue.source();
            let texts = source.diagnostics().into_iter().flat_map(|diagnostics| &diagnostics.warnings);
            texts.map(move |text| Self::Source { name, text })
        });
        let of_redaction = server.profile.redaction.rules().enumerate().flat_map(|(position, rule)| {
            let fields = rule.fields.iter().filter(|field| is_like_a_path(field));
            fields.map(move |field| Self::RedactedPath { position, field })
        });
        held.map(Self::HeldBack)
            .chain(besides_held.iter().map(Cow::Borrowed).chain(of_sign_in).map(Self::Setting))
            .chain(of_redaction)
            .chain(long_names::has_any(server).then_some(Self::LongNames))
            .chain(is_too_big(server).then_some(Self::TooBig))
            .chain(of_sources)
    }

    /// For a report that lists the held-back tools by themselves.
    pub fn besides_held(server: &'a Server) -> impl Iterator<Item = Self> {
        Self::all_of(server).filter(|warning| !matches!(warning, Self::HeldBack(_)))
    }

    pub fn describe(self, server: &Server, origin: &Origin) -> String {
        match self {
            Self::HeldBack(warning) => origin.describe(&server.profile.id, warning.clone()),
            Self::Setting(warning) => origin.describe(&server.profile.id, warning.into_owned()),
            Self::Source { name, text } => format!("in {name}: {text}"),
            Self::RedactedPath { position, field } => {
                format!("redact[{position}]: `{field}` is taken as one key, not as a path")
            }
            Self::LongNames => long_names::describe(server),
            Self::TooBig => format!(
                "this is too big for a model to choose from well (over {MAX_LISTED_TOOLS} tools or {}); \
                 narrow it with `include` or with rules, or set `listing: search`",
                Size(MAX_LISTING_BYTES)
            ),
        }
    }
}

/// Names such as `@odata.id` are keys.
fn is_like_a_path(name: &str) -> bool {
    name.contains('*') || (name.contains('.') && !name.contains(['@', ':', '/']))
}

fn is_too_big(server: &Server) -> bool {
    server.profile.search.is_none()
        && (server.tool_count() > MAX_LISTED_TOOLS || definitions_size(server) > MAX_LISTING_BYTES)
}

/// The length of the definitions of all of the server's tools.
pub fn definitions_size(server: &Server) -> usize {
    server.sources.iter().map(|source| source.view.catalogue.definitions_size()).sum()
}

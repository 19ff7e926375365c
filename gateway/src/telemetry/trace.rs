//! W3C trace context.

use http::HeaderValue;
use toolgate_core::handler::TraceContext;

use super::export::Spans;

const LONGEST_STATE: usize = 512;

/// The trace that a call belongs to.
pub struct Trace {
    /// What goes upstream.
    pub(super) context: TraceContext,
    pub(super) spans: Option<Box<Spans>>,
}

impl Trace {
    /// A malformed `traceparent` is no trace, and never goes upstream.
    pub fn from_caller(parent: &str, state: Option<&str>) -> Option<Self> {
        let is_hex = |field: &str, length| {
            field.len() == length && field.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_id = |field: &str, length| is_hex(field, length) && field.bytes().any(|it| it != b'0');
        let [version, trace, span, flags, rest @ ..] = &parent.trim().splitn(5, '-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_known_form = is_hex(version, 2) && *version != "ff" && (rest.is_empty() || *version != "00");
        (is_known_form && is_id(trace, 32) && is_id(span, 16) && is_hex(flags, 2)).then_some(())?;
        let state = state
            .filter(|state| state.len() <= LONGEST_STATE && state.is_ascii())
            .and_then(|it| HeaderValue::try_from(it).ok());
        Some(Self {
            context: TraceContext { parent: format!("00-{trace}-{span}-{flags}").try_into().ok()?, state },
            spans: None,
        })
    }

    pub fn context(&self) -> &TraceContext {
        &self.context
    }

    pub fn id(&self) -> &str {
        self.context.parent.to_str().ok().and_then(|parent| parent.get(3..35)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_context_is_passed_on() {
        let (trace, span) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
        let later = Trace::from_caller(&format!("01-{trace}-{span}-01-more"), Some("a=1\r\nb: 2")).unwrap();
        assert_eq!((later.id(), later.context.state.is_none()), (trace, true));
        assert_eq!(later.context.parent, format!("00-{trace}-{span}-01"));
        for parent in [format!("00-{trace}-{span}-01-x"), format!("00-{}-{span}-01", "0".repeat(32)), "00-x".into()] {
            assert!(Trace::from_caller(&parent, None).is_none(), "{parent}");
        }
    }
}

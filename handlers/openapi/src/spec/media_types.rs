//! Choosing among the media types that a spec offers.

use mime::Mime;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

/// How well a media type suits a request's body. The least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Preference {
    /// How a body of this type is written.
    pub kind: MediaKind,
    fit: TypeFit,
}

/// The order among the types of one kind, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum TypeFit {
    Standard,
    Other,
    /// Kubernetes lists JSON Patch first, beside a schema that fits only the other patch types.
    JsonPatch,
    Range,
}

pub(super) fn preference(media_type: &str) -> Preference {
    match media::essence(media_type).as_str() {
        "application/json" => Preference { kind: MediaKind::Json, fit: TypeFit::Standard },
        "application/json-patch+json" => Preference { kind: MediaKind::Json, fit: TypeFit::JsonPatch },
        "*/*" | "application/*" | "application/*+json" => Preference { kind: MediaKind::Json, fit: TypeFit::Range },
        "multipart/form-data" => Preference { kind: MediaKind::Multipart, fit: TypeFit::Standard },
        essence if is_range(essence) => Preference { kind: media::kind_of(essence), fit: TypeFit::Range },
        essence => Preference { kind: media::kind_of(essence), fit: TypeFit::Other },
    }
}

/// Whether it stands for many types, as `image/*` does.
pub(super) fn is_range(media_type: &str) -> bool {
    media_type.contains('*')
}

pub(super) fn may_be_json(media_type: &str) -> bool {
    media::kind_of(media_type) == MediaKind::Json || media_type == "*/*"
}

/// The first valid media type of a list that is not a range.
pub(super) fn first_concrete(list: &str) -> Option<String> {
    let mut concrete = list.split(',').filter(|media_type| !is_range(media_type));
    let first: Mime = concrete.find_map(|media_type| media_type.trim().parse().ok())?;
    Some(first.to_string())
}

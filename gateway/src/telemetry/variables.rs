//! OpenTelemetry's environment variables. As its specification asks, an empty one counts as unset, and one that cannot
//! be read is ignored with a warning.

use opentelemetry::KeyValue;
use opentelemetry_sdk::trace::Sampler;
use percent_encoding::percent_decode_str;

pub(super) fn is_sdk_disabled() -> bool {
    read("OTEL_SDK_DISABLED", "`true` or `false`", |text| text.to_ascii_lowercase().parse().ok()).unwrap_or(false)
}

pub(super) fn service_name() -> Option<String> {
    read("OTEL_SERVICE_NAME", "text", |text| Some(text.to_owned()))
}

pub(super) fn resource_attributes() -> Vec<KeyValue> {
    let parse = |text: &str| text.split(',').filter(|pair| !pair.trim().is_empty()).map(parse_attribute).collect();
    read("OTEL_RESOURCE_ATTRIBUTES", "a list such as `a=1,b=2`", parse).unwrap_or_default()
}

fn parse_attribute(pair: &str) -> Option<KeyValue> {
    let decode = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into_owned());
    let (key, value) = pair.split_once('=')?;
    Some(KeyValue::new(decode(key).filter(|key| !key.is_empty())?, decode(value)?))
}

pub(super) fn sampler() -> Option<Sampler> {
    read("OTEL_TRACES_SAMPLER", "`always_on`, `always_off` or `traceidratio`, perhaps after `parentbased_`", |text| {
        let name = text.to_ascii_lowercase();
        match name.strip_prefix("parentbased_") {
            Some(root) => Some(Sampler::ParentBased(Box::new(root_sampler(root)?))),
            None => root_sampler(&name),
        }
    })
}

fn root_sampler(name: &str) -> Option<Sampler> {
    match name {
        "always_on" => Some(Sampler::AlwaysOn),
        "always_off" => Some(Sampler::AlwaysOff),
        "traceidratio" => {
            let parse = |text: &str| text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
            let ratio = read("OTEL_TRACES_SAMPLER_ARG", "a number from 0 to 1", parse);
            Some(Sampler::TraceIdRatioBased(ratio.unwrap_or(1.0)))
        }
        _ => None,
    }
}

fn read<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty())?;
    let value = text.to_str().and_then(|text| parse(text.trim()));
    if value.is_none() {
        tracing::warn!("{name} is ignored, because it is not {expected}");
    }
    value
}

//! What several targets share.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use toolgate_core::settings::{ConfigError, Environment, HttpUrl, Period, Secret, SecretValue, Size};
use toolgate_openapi::{Fetch, OpenApiHandler, OutputSchemas, Spec, SpecOptions};
use toolgate_upstream::{Clients, Tls, Upstream, UpstreamLimits};
use url::Url;

pub const BASE: &str = "https://api.example/base";

/// Requests are only previewed, so this never connects.
static UPSTREAM: LazyLock<Arc<Upstream>> = LazyLock::new(|| {
    let client = Clients::default().get(&Tls::default(), None, &Nothing).unwrap();
    let limits = UpstreamLimits { timeout: Period::seconds(1), reply: Size::mebibytes(1) };
    Upstream::new(client, Vec::new(), None, limits).into()
});

/// The input as `N` texts, one a line; the last takes the rest. Unlike `Arbitrary`, this keeps seeds readable.
pub fn lines<const N: usize>(input: &[u8]) -> Option<[&str; N]> {
    str::from_utf8(input).ok()?.splitn(N, '\n').collect::<Vec<_>>().try_into().ok()
}

/// Loads a spec from memory. Every file that it refers to has the same content.
pub fn load_spec(content: &[u8]) -> Result<OpenApiHandler, ConfigError> {
    let url = "https://specs.example/api".parse().unwrap();
    let limit = Size(64 * 1024);
    let lowering = SpecOptions {
        url,
        overlays: Vec::new(),
        folder: None,
        outputs: OutputSchemas::All,
        keeps_text: false,
        has_digests: true,
        limit,
    };
    let spec = Spec::load(&lowering, &mut Everywhere(Bytes::copy_from_slice(content)))?;
    OpenApiHandler::new(spec.into(), Some(&HttpUrl::try_from(BASE.to_owned())?), UPSTREAM.clone())
}

struct Everywhere(Bytes);

impl Fetch for Everywhere {
    fn fetch(&mut self, url: &Url, _: Size) -> Result<Bytes, ConfigError> {
        assert_eq!(url.origin().ascii_serialization(), "https://specs.example", "a reference left the origin");
        Ok(self.0.clone())
    }
}

struct Nothing;

impl Environment for Nothing {
    fn secret(&self, _: &Secret) -> Result<SecretValue, ConfigError> {
        Err(ConfigError::new("there are no secrets"))
    }

    fn file(&self, _: &Path) -> Result<Vec<u8>, ConfigError> {
        Err(ConfigError::new("there are no files"))
    }
}

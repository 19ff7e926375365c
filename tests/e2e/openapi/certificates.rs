//! A service whose own, self-signed certificate is the `ca_file`.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, date_time_ymd};
use serde_json::{Map, json};
use toolgate_tests::{MockApi, World, assert_has, get_order, server_tls};

/// As `openssl req -x509` makes it.
fn params(common_name: &str, alternative_names: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(Vec::from_iter(alternative_names.iter().map(ToString::to_string))).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

fn self_signed(params: &CertificateParams) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

#[tokio::test]
async fn it_is_trusted_for_its_own_names_and_dates() {
    let changed = |change: fn(&mut CertificateParams)| {
        let mut params = params("localhost", &[]);
        change(&mut params);
        params
    };
    let cases = [
        ("common-name", params("LocalHost", &[]), true),
        ("alternative-name", params("api", &["localhost"]), true),
        ("no-authority", changed(|params| params.is_ca = IsCa::NoCa), true),
        ("other-common-name", params("localhost.example", &[]), false),
        ("other-alternative-name", params("localhost", &["api.example"]), false),
        ("expired", changed(|params| params.not_after = date_time_ymd(2001, 1, 1)), false),
        ("early", changed(|params| params.not_before = date_time_ymd(3001, 1, 1)), false),
    ];
    let (world, mut servers, mut apis) = (World::new().await, Map::new(), Vec::new());
    for (name, params, _) in &cases {
        let identity = self_signed(params);
        let api = MockApi::with_tls(server_tls(&identity, None)).await;
        let file = world.write(&format!("{name}.pem"), identity.0);
        servers.insert((*name).into(), world.open_server(json!({"base_url": api.url, "tls": {"ca_file": file}})));
        apis.push(api);
    }
    let gateway = world.gateway(servers.into()).await;
    for ((name, _, is_trusted), api) in cases.iter().zip(apis) {
        let result = get_order(&gateway, name).await.result();
        assert_eq!((result["isError"] == false, api.count() == 1), (*is_trusted, *is_trusted), "{name}");
    }
}

#[tokio::test]
async fn another_one_with_the_same_name_is_refused_and_the_log_says_why() {
    let (world, params) = (World::new().await, params("localhost", &["localhost"]));
    let api = MockApi::with_tls(server_tls(&self_signed(&params), None)).await;
    world.write("ca.pem", self_signed(&params).0);
    let source = json!({"base_url": api.url, "tls": {"ca_file": "ca.pem"}});
    let mut gateway = world.gateway(json!({"s": world.open_server(source)})).await;
    assert_has(&get_order(&gateway, "s").await.failure(), "could not be reached");
    gateway.log_with("put that very one in `tls.ca_file`").await;
    assert_eq!(api.count(), 0);
}

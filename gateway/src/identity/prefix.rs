//! How the gateway's own tokens begin. By that, none is ever shown to an issuer, and scanners can find a leaked one.

pub const API_KEY: &str = "tg_key_";
pub const ACCESS_TOKEN: &str = "tg_at_";
pub const REFRESH_TOKEN: &str = "tg_rt_";
pub const CODE: &str = "tg_ac_";

pub fn is_own(token: &str) -> bool {
    [API_KEY, ACCESS_TOKEN, REFRESH_TOKEN, CODE].iter().any(|prefix| token.starts_with(prefix))
}

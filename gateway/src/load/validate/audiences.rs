//! Keeping one server's tokens from opening another by accident.

use foldhash::HashMap;
use toolgate_core::settings::ConfigError;

use crate::identity::Guard;

/// The audiences that servers have claimed so far.
#[derive(Default)]
pub struct Audiences(HashMap<Audience, Holders>);

#[derive(PartialEq, Eq, Hash)]
struct Audience {
    issuer: String,
    /// In lower case.
    name: String,
}

/// The servers that accept one audience.
struct Holders {
    first_server: String,
    /// Whether each of them has `auth.claims`.
    all_state_claims: bool,
}

impl Audiences {
    /// Whoever came first stays, so that an error in a new server cannot take a working one down.
    pub fn claim(&mut self, id: &str, guard: &Guard) -> Result<(), ConfigError> {
        let wanted: Vec<Audience> = guard
            .accepts()
            .map(|(issuer, name)| Audience { issuer: issuer.to_owned(), name: name.to_ascii_lowercase() })
            .collect();
        for audience in &wanted {
            let Some(holders) = self.0.get(audience) else { continue };
            let are_told_apart = holders.all_state_claims && guard.states_claims();
            if holders.first_server != id && !are_told_apart {
                return Err(ConfigError::new(format!(
                    "the server `{}` accepts the audience `{}` from {} too, so a token for one would open both; \
                     give each `auth.claims` that tell their callers apart (`claims: {{}}` admits anyone on purpose)",
                    holders.first_server, audience.name, audience.issuer
                )));
            }
        }
        for audience in wanted {
            let first = || Holders { first_server: id.to_owned(), all_state_claims: true };
            self.0.entry(audience).or_insert_with(first).all_state_claims &= guard.states_claims();
        }
        Ok(())
    }
}

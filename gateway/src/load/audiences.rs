//! Keeping one server's tokens from opening another by accident.

use foldhash::HashMap;

use crate::identity::Guard;

/// For each issuer and audience, a server that accepts it, and whether all that do state `auth.claims`.
#[derive(Default)]
pub struct Audiences(HashMap<(String, String), (String, bool)>);

impl Audiences {
    /// Whoever came first stays, so that a newcomer's mistake cannot take a working server down.
    pub fn claim(&mut self, id: &str, guard: &Guard) -> Result<(), String> {
        let keys: Vec<_> =
            guard.accepts().map(|(issuer, audience)| (issuer.to_owned(), audience.to_ascii_lowercase())).collect();
        for key in &keys {
            if let Some((other, _)) = self
                .0
                .get(key)
                .filter(|(other, states_claims)| other != id && !(*states_claims && guard.states_claims()))
            {
                return Err(format!(
                    "the server `{other}` accepts the audience `{}` from {} too, so a token for one would open both; \
                     give each `auth.claims` that tell their callers apart (`claims: {{}}` admits anyone on purpose)",
                    key.1, key.0
                ));
            }
        }
        for key in keys {
            self.0.entry(key).or_insert_with(|| (id.to_owned(), true)).1 &= guard.states_claims();
        }
        Ok(())
    }
}

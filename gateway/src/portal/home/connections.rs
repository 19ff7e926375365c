//! The accounts that a person has connected, or could.

use std::collections::BTreeSet;

use askama::Template;
use toolgate_core::Caller;

use crate::identity::time::ago;
use crate::pages::Message;
use crate::portal::connections::{DISCONNECT_PATH, removal_form};
use crate::portal::visit::Visit;

#[derive(Template)]
#[template(path = "home/connections.html")]
pub(super) struct Connections<'a> {
    connections: Vec<Listed<'a>>,
    remove_action: String,
}

struct Listed<'a> {
    /// `None` where it no longer admits the person.
    server: Option<&'a str>,
    /// Its name, where the server has several.
    source: Option<&'a str>,
    host: &'a str,
    /// How long ago. `None` unless they have a connection that can be used.
    connected: Option<String>,
    /// How long ago the service refused its token.
    refused: Option<String>,
    /// Where they connect, if they may.
    link: Option<String>,
    remove_form: String,
}

impl<'a> Connections<'a> {
    /// Those of the servers that are `shown` on this page, and of any other at which the person has a connection.
    pub async fn of(visit: &Visit<'a>, person: &Caller, shown: Vec<&str>) -> Result<Self, Message> {
        let rows = visit.settings().directory.database().connections_of(&person.issuer, &person.subject).await?;
        let ids: BTreeSet<&str> = rows.iter().map(|row| &*row.key.server.id).chain(shown).collect();
        let servers = ids.into_iter().filter_map(|id| visit.snapshot.servers.get(id)?.server.as_ref());
        let mut connections = Vec::new();
        for server in servers {
            for source in &server.sources {
                let Some(connector) = source.curation.connector.as_deref() else { continue };
                let row = connector.own_row(&rows);
                let connected = row.and_then(|row| connector.connected_at(row)).map(ago);
                let refused = row.filter(|_| connected.is_some()).and_then(|row| row.refused_at).map(ago);
                if server.profile.is_open_to(person) {
                    connections.push(Listed {
                        server: Some(&server.profile.id),
                        source: (server.sources.len() > 1).then_some(source.choice.source.as_str()),
                        host: connector.host(),
                        connected,
                        refused,
                        link: Some(connector.link(&visit.settings().public_url, person)),
                        remove_form: removal_form(visit, person, connector),
                    });
                } else if row.is_some() {
                    // The source may have moved to a host that the person was never told of.
                    let host = if connected.is_some() { connector.host() } else { "A service" };
                    let remove_form = removal_form(visit, person, connector);
                    connections.push(Listed {
                        server: None,
                        source: None,
                        host,
                        connected,
                        refused,
                        link: None,
                        remove_form,
                    });
                }
            }
        }
        Ok(Self { connections, remove_action: visit.link(DISCONNECT_PATH) })
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }
}

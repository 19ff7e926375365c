//! The clients that a person has signed in, and ending their sign-ins.

use askama::Template;
use toolgate_core::Caller;

use super::links::home_link;
use crate::identity::time::ago;
use crate::login::SignedInClient;
use crate::pages::{Message, redirect};
use crate::portal::visit::{Shown, Visit};
use crate::store::database::{ServerRef, SignInRow};
use crate::telemetry::{Action, Event};

pub(in crate::portal) const END_SIGN_IN_PATH: &str = "/sign-ins/end";
const PAGE_SIZE: u32 = 20;

#[derive(Template)]
#[template(path = "home/clients.html")]
pub(super) struct Clients {
    clients: Vec<Listed>,
    action: String,
    has_just_ended: bool,
    first_page: Option<String>,
    next_page: Option<String>,
}

struct Listed {
    client: SignedInClient,
    server: String,
    signed_in: String,
    renewed: String,
    form: String,
}

impl Clients {
    pub async fn of(visit: &Visit<'_>, person: &Caller) -> Result<Self, Message> {
        let directory = &visit.settings().directory;
        let skipped: u32 = visit.params.get("clients").and_then(|count| count.parse().ok()).unwrap_or_default();
        let mut rows = directory.database().sign_ins_of(person, skipped, PAGE_SIZE + 1).await?;
        let has_more = rows.len() > PAGE_SIZE as usize;
        rows.truncate(PAGE_SIZE as usize);
        let listed = |row: &SignInRow| {
            let client = SignedInClient::of(directory, row)?;
            Some(Listed {
                server: server_name(visit, &row.server, person),
                signed_in: ago(row.created_at),
                renewed: ago(client.renewed_at),
                form: visit.seal_form(person, END_SIGN_IN_PATH, &row.id),
                client,
            })
        };
        let link = |count: &str| home_link(visit, &[("clients", count)], "clients");
        Ok(Self {
            clients: rows.iter().filter_map(listed).collect(),
            action: visit.link(END_SIGN_IN_PATH),
            has_just_ended: visit.params.get("done") == Some("client"),
            first_page: (skipped > 0).then(|| link("")),
            next_page: has_more.then(|| link(&skipped.saturating_add(PAGE_SIZE).to_string())),
        })
    }
}

pub(super) fn server_name(visit: &Visit<'_>, server: &ServerRef, person: &Caller) -> String {
    if let Some(name) = ServerRef::name_of_admin_path(&server.id) {
        return name.to_owned();
    }
    match visit.snapshot.servers.get(&server.id).and_then(|entry| entry.server.as_ref()) {
        Some(served) if served.profile.server_ref() == *server && served.profile.is_open_to(person) => {
            server.id.to_string()
        }
        _ => "a server that you cannot open now".to_owned(),
    }
}

pub(in crate::portal) async fn end_sign_in(visit: &Visit<'_>) -> Shown {
    let person = &*visit.form_sender().await?;
    // Only the person's own sign-ins were sealed for them.
    let id: String = visit.open_form(person, END_SIGN_IN_PATH)?;
    let directory = &visit.settings().directory;
    let row = directory.database().sign_in(&id).await?;
    directory.end_sign_in(&id).await?;
    if let Some(row) = row {
        let event = Event::new(Action::SignInEnded).on(&row.server.id).by(person);
        visit.audit(event.with("sign_in", id).with("reason", "ended_by_person"));
    }
    Ok(redirect(&home_link(visit, &[("done", "client")], "clients")))
}

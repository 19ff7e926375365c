//! What a person sees on the home page.

use askama::Template;

use super::account::{self, SIGN_OUT_PATH};
use super::clients::Clients;
use super::connections::Connections;
use super::servers::Servers;
use crate::pages::display_name;
use crate::portal::visit::{Shown, Visit};

#[derive(Template)]
#[template(path = "home/overview.html")]
struct Overview<'a> {
    person: &'a str,
    sign_out: String,
    sign_out_form: String,
    servers: Servers<'a>,
    connections: Connections<'a>,
    clients: Clients,
}

pub(in crate::portal) async fn show(visit: &Visit<'_>) -> Shown {
    let Some(person) = account::person(visit).await? else { return account::choose_issuer(visit) };
    let servers = Servers::of(visit, &person).await?;
    let overview = Overview {
        person: display_name(&person),
        sign_out: visit.link(SIGN_OUT_PATH),
        sign_out_form: visit.seal_form(&person, SIGN_OUT_PATH, &()),
        connections: Connections::of(visit, &person, servers.ids()).await?,
        servers,
        clients: Clients::of(visit, &person).await?,
    };
    Ok(visit.page("Your access", &overview))
}

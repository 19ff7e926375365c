//! What a person sees on the home page.

use askama::Template;

use super::clients::Clients;
use super::connections::Connections;
use super::servers::Servers;
use super::usage::OwnUsage;
use crate::portal::account::{self, Account};
use crate::portal::approvals::Requests;
use crate::portal::visit::{Shown, Visit};

#[derive(Template)]
#[template(path = "home/overview.html")]
struct Overview<'a> {
    account: Account,
    requests: Requests,
    servers: Servers<'a>,
    connections: Connections<'a>,
    clients: Clients,
    usage: OwnUsage,
}

pub(in crate::portal) async fn show(visit: &Visit<'_>) -> Shown {
    let Some(person) = account::person(visit).await? else { return account::choose_issuer(visit) };
    let servers = Servers::of(visit, &person).await?;
    let overview = Overview {
        account: Account::of(visit, &person),
        requests: Requests::first_few(visit, &person).await?,
        connections: Connections::of(visit, &person, servers.ids()).await?,
        servers,
        clients: Clients::of(visit, &person).await?,
        usage: OwnUsage::of(visit, &person).await?,
    };
    Ok(visit.page("Your access", &overview))
}

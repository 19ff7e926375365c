//! The list of what waits for a person, which is a page and a section of the home page.

use std::sync::Arc;

use askama::Template;
use toolgate_core::Caller;

use super::waiting::Waiting;
use crate::call::approve::Approval;
use crate::identity::APPROVALS_PATH;
use crate::identity::time::{ago, within};
use crate::pages::{Message, display_name, visible};
use crate::portal::account::{self, Account};
use crate::portal::visit::{Shown, Visit};

/// Of each kind, on the home page.
const FEW: usize = 5;

#[derive(Template)]
#[template(path = "approvals/list.html")]
struct ListPage {
    account: Account,
    requests: Requests,
    home: String,
}

#[derive(Template)]
#[template(path = "approvals/requests.html")]
pub(in crate::portal) struct Requests {
    groups: [Group; 2],
    is_partial: bool,
    /// The link to the whole list, where this is only its start.
    all: Option<String>,
}

struct Group {
    title: &'static str,
    action: &'static str,
    count: usize,
    listed: Vec<Listed>,
}

struct Listed {
    tool: String,
    server: Arc<str>,
    caller: String,
    asked: String,
    expires: String,
    link: String,
}

pub(in crate::portal) async fn show_list(visit: &Visit<'_>) -> Shown {
    let Some(person) = account::person(visit).await? else { return account::choose_issuer(visit) };
    let waiting = Waiting::of(visit.gateway, visit.snapshot, &person, visit.params.get("server")).await;
    let requests = Requests::new(visit, &waiting.map_err(Message::from)?, usize::MAX);
    Ok(visit.page("Approvals", &ListPage { account: Account::of(visit, &person), requests, home: visit.link("/") }))
}

impl Requests {
    pub async fn first_few(visit: &Visit<'_>, person: &Arc<Caller>) -> Result<Self, Message> {
        Ok(Self::new(visit, &Waiting::of(visit.gateway, visit.snapshot, person, None).await?, FEW))
    }

    fn new(visit: &Visit<'_>, waiting: &Waiting, limit: usize) -> Self {
        let group = |title, action, approvals: &[Approval]| Group {
            title,
            action,
            count: approvals.len(),
            listed: approvals.iter().take(limit).map(|approval| Listed::of(visit, approval)).collect(),
        };
        let groups = [
            group("Waiting for your approval", "Review", &waiting.to_decide),
            group("Your requests for approval", "View", &waiting.own),
        ];
        let all = groups.iter().any(|group| group.count > limit).then(|| visit.link(APPROVALS_PATH));
        Self { groups, is_partial: waiting.is_partial, all }
    }

    fn is_empty(&self) -> bool {
        self.groups.iter().all(|group| group.count == 0)
    }
}

impl Listed {
    fn of(visit: &Visit<'_>, approval: &Approval) -> Self {
        let row = &approval.row;
        Self {
            tool: visible(&approval.request.tool),
            server: row.server.id.clone(),
            caller: visible(display_name(&approval.caller())),
            asked: ago(row.created_at),
            expires: within(row.expires_at),
            link: visit.link(&format!("{APPROVALS_PATH}/{}", row.id)),
        }
    }
}

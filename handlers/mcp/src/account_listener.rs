//! Listening for a server's changes with a person's own account, through their connecting and disconnecting.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{broadcast, oneshot};
use tokio_util::task::AbortOnDropHandle;
use toolgate_core::lists::{Notice, Subscription};
use toolgate_core::{BoxFuture, Caller};
use toolgate_upstream::credential::Account;

use crate::accounts::Accounts;
use crate::links::Links;
use crate::watch::ChangeListener;

/// A change is not announced if it was made while the database was out of reach.
const CHECK_INTERVAL: Duration = Duration::from_secs(15);
const MAX_QUEUED_NOTICES: usize = 16;

pub(crate) struct AccountListener {
    notices: broadcast::Receiver<Notice>,
    _task: AbortOnDropHandle<()>,
}

struct Follower {
    accounts: Accounts,
    links: Links,
    caller: Arc<Caller>,
    uris: Vec<String>,
    notices: broadcast::Sender<Notice>,
}

impl AccountListener {
    /// Returns once no change will be missed.
    pub async fn start(accounts: Accounts, links: Links, caller: Arc<Caller>, uris: Vec<String>) -> Self {
        let (sender, notices) = broadcast::channel(MAX_QUEUED_NOTICES);
        let (started, has_started) = oneshot::channel();
        let follower = Follower { accounts, links, caller, uris, notices: sender };
        let listener = Self { notices, _task: AbortOnDropHandle::new(tokio::spawn(follower.follow(started))) };
        let _ = has_started.await;
        listener
    }
}

impl Subscription for AccountListener {
    fn next(&mut self) -> BoxFuture<'_, Notice> {
        Box::pin(async { self.notices.recv().await.unwrap_or(Notice::Missed) })
    }
}

impl Follower {
    async fn follow(self, started: oneshot::Sender<()>) {
        let mut account = self.accounts.find(&self.caller).await.unwrap_or(Account::Unknown);
        let mut listener = self.listen(account).await;
        let _ = started.send(());
        loop {
            account = tokio::select! {
                other = self.other_account(account) => other,
                () = self.pass_on(listener) => return,
            };
            listener = self.listen(account).await;
            let _ = self.notices.send(Notice::Missed);
        }
    }

    async fn listen(&self, account: Account) -> Option<ChangeListener> {
        let Account::Connected(_) = account else { return None };
        Some(ChangeListener::start(&self.links.get_or_open(&self.caller).connection, self.uris.clone()).await)
    }

    /// Returns only when nobody takes the notices any more.
    async fn pass_on(&self, listener: Option<ChangeListener>) {
        let Some(mut listener) = listener else { return std::future::pending().await };
        while self.notices.send(listener.next().await).is_ok() {}
    }

    /// Returns once the caller's account is no longer `known`.
    async fn other_account(&self, known: Account) -> Account {
        loop {
            let mut changes = self.accounts.tokens.account_changes(&self.caller);
            if let Ok(account) = self.accounts.find(&self.caller).await
                && account != known
            {
                return account;
            }
            let _ = tokio::time::timeout(CHECK_INTERVAL, changes.changed()).await;
        }
    }
}

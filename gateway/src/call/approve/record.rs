//! A request for approval and its decision, as a row holds them.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_core::caller::{Proof, now};
use toolgate_core::crypto::{digest, hex, random};
use toolgate_core::{Arguments, Caller};

use crate::config::ClaimConditions;
use crate::identity::seal::Sealer;
use crate::identity::{APPROVALS_PATH, Directory};
use crate::policy::ApprovalRule;
use crate::store::database::{ApprovalRow, ApprovalState, DatabaseError, ServerRef};

pub(super) const ID_BYTES: usize = 16;

/// A row with its sealed parts opened, but for the arguments.
pub struct Approval {
    pub row: ApprovalRow,
    pub request: ApprovalRequest,
    /// `None` while it is pending.
    pub ruling: Option<Ruling>,
}

#[derive(Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub tool: String,
    /// The caller's.
    pub claims: Value,
    /// The subject of whoever made the caller's API key.
    pub key_maker: Option<String>,
    /// Those that the call matched.
    pub rules: Vec<RequestedRule>,
}

/// A rule as it was at the time of the request.
#[derive(Serialize, Deserialize)]
pub struct RequestedRule {
    /// Such as `approve[0]`.
    pub name: String,
    /// See [`ApprovalRule::key`].
    pub key: String,
    pub when: Option<String>,
    pub by: ClaimConditions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    Reject,
}

/// Who decided, and why.
#[derive(Serialize, Deserialize)]
pub struct Ruling {
    /// The approver's.
    pub claims: Value,
    pub reason: Option<String>,
    pub decided_at: u64,
}

pub fn approval_link(public_url: &str, id: &str) -> String {
    format!("{public_url}{APPROVALS_PATH}/{id}")
}

impl RequestedRule {
    pub(super) fn of(rule: &ApprovalRule) -> Self {
        let (when, by) = (rule.config.when.clone(), rule.config.by.claims.clone());
        Self { name: rule.name.to_string(), key: rule.key.clone(), when, by }
    }
}

impl Ruling {
    pub fn approver(&self) -> Caller {
        Caller::new(self.claims.clone(), Proof::Asserted)
    }
}

impl Approval {
    /// A pending one that is yet to be stored.
    pub(super) fn new(
        server: ServerRef,
        caller: &Caller,
        request: ApprovalRequest,
        lifetime_seconds: u64,
        sealer: &Sealer,
    ) -> Self {
        let created_at = now();
        let mut row = ApprovalRow {
            id: hex(&random::<ID_BYTES>()),
            server,
            issuer: caller.issuer.clone(),
            subject: caller.subject.clone(),
            state: ApprovalState::Pending,
            request: String::new(),
            decision: None,
            created_at,
            expires_at: created_at + lifetime_seconds,
        };
        row.request = sealer.seal_json(bound_to("request", &row), &request);
        Self { row, request, ruling: None }
    }

    /// `None` if there is none with this id, if it has expired, or if none of the keys sealed it.
    pub async fn read(directory: &Directory, id: &str) -> Result<Option<Self>, DatabaseError> {
        // Looking for one must not open a database that nothing uses.
        if !directory.has_been_read() || id.len() != 2 * ID_BYTES || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let row = directory.database().approval(id).await?;
        Ok(row.and_then(|row| Self::open(row, &directory.sealer())))
    }

    /// `None` if none of the keys sealed it.
    pub fn open(row: ApprovalRow, sealer: &Sealer) -> Option<Self> {
        let request = sealer.open_json(bound_to("request", &row), &row.request)?;
        let ruling = match row.state {
            ApprovalState::Pending => None,
            state => Some(sealer.open_json(bound_to(ruling_part(state), &row), row.decision.as_ref()?)?),
        };
        Some(Self { row, request, ruling })
    }

    pub fn caller(&self) -> Caller {
        Caller::new(self.request.claims.clone(), Proof::Asserted)
    }

    /// As they will be sent. `None` if the row has gone.
    pub async fn arguments(&self, directory: &Directory) -> Result<Option<Arguments>, DatabaseError> {
        let sealed = directory.database().approval_arguments(&self.row.id).await?;
        let opened = sealed.and_then(|sealed| directory.sealer().open(bound_to("arguments", &self.row), &sealed));
        // Their depth was checked as they came.
        Ok(opened.and_then(|opened| Arguments::parse(&Bytes::from(opened.content), usize::MAX).ok()))
    }

    /// Returns `false` if it is no longer pending. A rejection cannot be withdrawn, since it is to stand until it expires.
    pub async fn withdraw(&self, directory: &Directory) -> Result<bool, DatabaseError> {
        Ok(self.row.state == ApprovalState::Pending && directory.database().withdraw_approval(&self.row).await?)
    }

    /// For an approver who has passed [`super::check_approver`]. Returns `false` if it is no longer pending.
    pub async fn decide(
        &self,
        directory: &Directory,
        approver: &Caller,
        verdict: Verdict,
        reason: Option<String>,
    ) -> Result<bool, DatabaseError> {
        let state = match verdict {
            Verdict::Approve => ApprovalState::Approved,
            Verdict::Reject => ApprovalState::Rejected,
        };
        let ruling = Ruling { claims: approver.claims.clone(), reason, decided_at: now() };
        let sealed = directory.sealer().seal_json(bound_to(ruling_part(state), &self.row), &ruling);
        directory.database().decide_approval(&self.row.id, state, &sealed).await
    }
}

pub(super) fn seal_arguments(row: &ApprovalRow, arguments: &Arguments, sealer: &Sealer) -> String {
    let mut text = Vec::with_capacity(arguments.size());
    arguments.write(&mut text);
    sealer.seal(bound_to("arguments", row), &text)
}

/// A rejection does not open as an approval.
fn ruling_part(state: ApprovalState) -> &'static str {
    if state == ApprovalState::Rejected { "rejection" } else { "consent" }
}

fn bound_to(part: &str, row: &ApprovalRow) -> [u8; 32] {
    let parts = ["approval", part, &row.id, &row.server.id, &row.server.owner, &row.issuer, &row.subject];
    digest(&parts.map(str::as_bytes))
}

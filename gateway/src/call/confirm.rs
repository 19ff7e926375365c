//! The stage that asks the person before a call runs, where a `confirm` rule says so.

use serde_json::{Value, json};
use toolgate_core::Arguments;
use toolgate_core::ledger::{Holder, Tenant};

use super::context::CallContext;
use super::error::{CallError, InvalidAnswers};
use super::input_required::{RequestState, Round, STATE_LIFETIME, Stage, ticket_key};
use super::offload::with_arguments;
use super::questions::{Answers, Questions, accepts_request};
use super::shown::show;
use crate::identity::seal;
use crate::store::{Key, TicketState, Unavailable};

const METHOD: &str = "elicitation/create";
const QUESTION_KEY: &str = "confirm";

pub enum Confirmation {
    ToBeAsked,
    Answered(Answer),
}

/// The person's answer to exactly this call.
pub struct Answer {
    state_id: Key,
    pub is_accepted: bool,
}

/// The answer that this round carries, if it has one.
pub fn confirm(round: &Round, capabilities: &Value) -> Result<Confirmation, CallError> {
    if !accepts_request(capabilities, METHOD, &Value::Null) {
        return Err(CallError::CannotConfirm);
    }
    if let Some(resumed) = &round.resumed
        && !resumed.is_expired
    {
        let verdict = match resumed.stage {
            Stage::Confirming => read_verdict(&round.responses[QUESTION_KEY])?,
            Stage::HandlingConfirmed => Some(true),
            Stage::Handling | Stage::Connecting => None,
        };
        if let Some(is_accepted) = verdict {
            return Ok(Confirmation::Answered(Answer { state_id: resumed.id, is_accepted }));
        }
    }
    Ok(Confirmation::ToBeAsked)
}

/// The question, whose state is good for one call.
pub async fn ask(request: &mut RequestState<'_>) -> Result<Questions, CallError> {
    let (tool, server) = (request.target.to_owned(), request.context.server.profile.id.clone());
    let write = move |arguments: &Arguments| question(&tool, &server, arguments);
    let requests = with_arguments(request.context, request.arguments, write).await??;
    let questions = Questions { requests, state: Some(request.seal(Stage::Confirming, None).await?) };
    issue_ticket(request.context, &questions).await.map_err(|Unavailable| CallError::ConfirmationStoreDown)?;
    Ok(questions)
}

/// Lets the consent to a call cover the round that answers its handler's `questions`.
pub async fn extend_consent(context: &CallContext, questions: &Questions) {
    // The handler has been called, so it is too late to refuse. Without a ticket, the person is asked again.
    let _ = issue_ticket(context, questions).await;
}

async fn issue_ticket(context: &CallContext, questions: &Questions) -> Result<(), Unavailable> {
    let id = questions.state.as_deref().and_then(seal::id_of).ok_or(Unavailable)?;
    let holder = Holder::new(Tenant::named(&context.server.profile.id), context.caller());
    context.gateway.store.tickets.issue(holder, ticket_key(&id), STATE_LIFETIME).await
}

impl Answer {
    /// A refusal spends the state too, so that it cannot be turned into consent afterwards.
    pub async fn decline(self, context: &CallContext) -> CallError {
        let _ = self.spend_ticket(context).await;
        CallError::Declined
    }

    /// Lets a call that was accepted run once.
    ///
    /// A state that the store does not know may have been used elsewhere, so the question is returned to be asked again.
    pub async fn spend(self, request: &mut RequestState<'_>) -> Result<Option<Questions>, CallError> {
        match self.spend_ticket(request.context).await {
            Ok(TicketState::Unspent) => Ok(None),
            Ok(TicketState::Spent) => Err(CallError::ConfirmationUsed),
            Ok(TicketState::Unknown) => ask(request).await.map(Some),
            Err(Unavailable) => Err(CallError::ConfirmationStoreDown),
        }
    }

    async fn spend_ticket(&self, context: &CallContext) -> Result<TicketState, Unavailable> {
        context.gateway.store.tickets.spend(Tenant::named(&context.server.profile.id), self.state_id).await
    }
}

/// The answers of a person who agrees to the confirmation that came with `state`.
pub fn consent(state: String) -> Answers {
    Answers {
        responses: json!({QUESTION_KEY: {"action": "accept", "content": {QUESTION_KEY: true}}}),
        state: state.into(),
    }
}

/// Whether the person agreed. `None` if the response does not say.
fn read_verdict(response: &Value) -> Result<Option<bool>, InvalidAnswers> {
    if response.is_null() {
        return Ok(None);
    }
    match response["action"].as_str() {
        Some("accept") => Ok(response["content"][QUESTION_KEY].as_bool()),
        Some("decline" | "cancel") => Ok(Some(false)),
        _ => Err(InvalidAnswers::UnknownAction),
    }
}

/// The `inputRequests` that ask about one call.
fn question(tool: &str, server: &str, arguments: &Arguments) -> Result<Value, CallError> {
    let message = format!("Run the tool {tool} on {server} with these arguments?\n{}", show(arguments)?);
    let field = json!({"type": "boolean", "title": format!("Run {tool}")});
    Ok(json!({QUESTION_KEY: {
        "method": METHOD,
        "params": {
            "mode": "form",
            "message": message,
            "requestedSchema": {"type": "object", "properties": {QUESTION_KEY: field}, "required": [QUESTION_KEY]},
        },
    }}))
}

//! Why a request was not carried out.

use http::header::RETRY_AFTER;
use http::{HeaderName, HeaderValue, StatusCode};
use schemars::JsonSchema;
use serde::Serialize;

use crate::mcp::RpcError;
use crate::pages::{Reply, serialized_reply};
use crate::portal::ReviewError;
use crate::store::database::DatabaseError;

#[derive(Serialize, JsonSchema)]
pub struct Problem {
    /// Names the cause.
    message: String,
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { message: message.to_string(), status, header: None }
    }

    pub fn malformed(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message).with_header(RETRY_AFTER, "1")
    }

    pub fn with_header(self, name: HeaderName, value: &str) -> Self {
        Self { header: HeaderValue::try_from(value).ok().map(|value| Box::new((name, value))), ..self }
    }

    pub fn reply(self) -> Reply {
        let mut reply = serialized_reply(self.status, &self);
        reply.headers_mut().extend(self.header.map(|header| *header));
        reply
    }
}

impl From<DatabaseError> for Problem {
    fn from(error: DatabaseError) -> Self {
        Self::unavailable(error)
    }
}

impl From<ReviewError> for Problem {
    fn from(error: ReviewError) -> Self {
        match error {
            ReviewError::Database(error) => error.into(),
            ReviewError::LongReason => Self::invalid(error),
            _ => Self::new(error.status(), error),
        }
    }
}

impl From<RpcError> for Problem {
    fn from(error: RpcError) -> Self {
        let details = error.into_details();
        Self { message: details.message, status: details.status, header: details.header.map(Box::new) }
    }
}

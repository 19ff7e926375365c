//! One method on one path: reading its input into a handler's types, and writing its answer.

use bytes::Bytes;
use http::header::ETAG;
use http::{HeaderValue, Method, StatusCode};
use percent_encoding::percent_decode_str;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toolgate_core::BoxFuture;
use toolgate_core::json::{Document, excerpt};

use super::context::Context;
use super::problem::Problem;
use crate::pages::{Reply, Request, serialized_reply};

/// The parameters of these names are headers. Those that the path names are in it, and the rest in the query.
pub const HEADER_PARAMETERS: [&str; 2] = ["If-Match", "If-None-Match"];
const MAX_BODY_DEPTH: usize = 32;
const MAX_QUOTED_BYTES: usize = 500;

pub type Outcome<T> = Result<Answer<T>, Problem>;
type Describe = fn(&mut SchemaGenerator) -> Schema;
type Handler = dyn Fn(Context, &Operation) -> Result<BoxFuture<'static, Reply>, Problem> + Send + Sync;

pub struct Answer<T> {
    pub status: StatusCode,
    pub etag: Option<String>,
    pub body: T,
}

impl<T> Answer<T> {
    pub fn ok(body: T) -> Self {
        Self { status: StatusCode::OK, etag: None, body }
    }

    pub fn created(body: T) -> Self {
        Self { status: StatusCode::CREATED, etag: None, body }
    }
}

impl Answer<()> {
    pub fn no_content() -> Self {
        Self { status: StatusCode::NO_CONTENT, etag: None, body: () }
    }
}

impl<T: Serialize> Answer<T> {
    fn reply(self) -> Reply {
        let mut reply = serialized_reply(self.status, &self.body);
        if self.status == StatusCode::NO_CONTENT {
            reply.body_mut().clear();
        }
        reply.headers_mut().extend(self.etag.and_then(|etag| Some((ETAG, HeaderValue::try_from(etag).ok()?))));
        reply
    }
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ById {
    /// As the list has it.
    pub id: String,
}

pub struct Operation {
    pub method: Method,
    /// Such as `/api/keys/{id}`.
    pub path: &'static str,
    pub name: &'static str,
    pub summary: &'static str,
    /// Besides those that any operation may have.
    pub statuses: &'static [u16],
    pub parameters: Describe,
    pub body: Describe,
    pub answer: Describe,
    handler: Box<Handler>,
}

impl Operation {
    /// Each field of `P` is read from text. `B` is `()` where the method takes no body, as is `T` for 204.
    pub fn new<P, B, T, F>(
        method: Method,
        path: &'static str,
        name: &'static str,
        summary: &'static str,
        handler: fn(Context, P, B) -> F,
    ) -> Self
    where
        P: DeserializeOwned + JsonSchema + 'static,
        B: DeserializeOwned + JsonSchema + 'static,
        T: Serialize + JsonSchema,
        F: Future<Output = Outcome<T>> + Send + 'static,
    {
        let handler: Box<Handler> = Box::new(move |context, operation| {
            let parameters = typed(operation.read_parameters(&context.request)?).map_err(Problem::malformed)?;
            let body = typed(operation.read_body(context.request.body())?).map_err(Problem::invalid)?;
            let outcome = handler(context, parameters, body);
            Ok(Box::pin(async { outcome.await.map_or_else(Problem::reply, Answer::reply) }))
        });
        let (parameters, body, answer) = (P::json_schema, B::json_schema, SchemaGenerator::subschema_for::<T>);
        Self { method, path, name, summary, statuses: &[200], parameters, body, answer, handler }
    }

    pub fn with_statuses(self, statuses: &'static [u16]) -> Self {
        Self { statuses, ..self }
    }

    pub fn has_body(&self) -> bool {
        matches!(self.method, Method::POST | Method::PUT)
    }

    /// The first part of the path, such as `keys`.
    pub fn collection(&self) -> &'static str {
        collection_of(self.path)
    }

    pub fn is_at(&self, path: &str) -> bool {
        let fits = |(own, given): (&str, &str)| own == given || (own.starts_with('{') && !given.is_empty());
        self.path.split('/').count() == path.split('/').count() && self.path.split('/').zip(path.split('/')).all(fits)
    }

    pub fn start(&self, context: Context) -> Result<BoxFuture<'static, Reply>, Problem> {
        (self.handler)(context, self)
    }

    fn read_parameters(&self, request: &Request) -> Result<Value, Problem> {
        let mut parameters = Map::new();
        let mut add = |name: &str, value: &str| {
            let shown = excerpt(name, 64);
            // PostgreSQL cannot hold it.
            if value.contains('\0') {
                return Err(Problem::invalid(format!("The parameter `{shown}` holds a NUL")));
            }
            match parameters.insert(name.to_owned(), value.into()) {
                Some(_) => Err(Problem::malformed(format!("The parameter `{shown}` is given twice"))),
                None => Ok(()),
            }
        };
        for (own, given) in self.path.split('/').zip(request.uri().path().split('/')) {
            if own.starts_with('{') {
                add(own.trim_matches(['{', '}']), &percent_decode_str(given).decode_utf8_lossy())?;
            }
        }
        for (name, value) in form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()) {
            add(&name, &value)?;
        }
        // A read is never conditional, and a browser may send these of its own accord.
        for name in HEADER_PARAMETERS.into_iter().filter(|_| self.method != Method::GET) {
            let lines = request.headers().get_all(name).iter();
            let lines: Vec<_> = lines.map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
            if !lines.is_empty() {
                add(name, &lines.join(","))?;
            }
        }
        Ok(parameters.into())
    }

    fn read_body(&self, body: &Bytes) -> Result<Value, Problem> {
        if !self.has_body() {
            return Ok(Value::Null);
        }
        let document = Document::parse(body, MAX_BODY_DEPTH);
        let body = document.map_err(|error| Problem::malformed(format!("The body is refused: {error}")))?;
        Some(body.root().to_value()).filter(Value::is_object).ok_or_else(|| Problem::invalid("The body is no object"))
    }
}

pub fn collection_of(path: &str) -> &str {
    path.strip_prefix("/api/").and_then(|rest| rest.split('/').next()).unwrap_or_default()
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| excerpt(&error.to_string(), MAX_QUOTED_BYTES).into_owned())
}

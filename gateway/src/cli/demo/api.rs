//! The API of `openapi-specs/orders.yaml`, with its orders in memory.

use std::collections::BTreeMap;
use std::net::IpAddr;

use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::transport::http::{Response, Service, respond};

const MAX_BODY_BYTES: usize = 64 * 1024;
const DEFAULT_PAGE_SIZE: usize = 20;

#[derive(Debug, thiserror::Error)]
enum ApiError {
    #[error("This API needs its service token.")]
    Unauthorized,
    #[error("There is no such endpoint.")]
    NoSuchEndpoint,
    #[error("There is no such order.")]
    NoSuchOrder,
    #[error("An order has an item.")]
    MissingItem,
    #[error("An amount is above zero.")]
    InvalidAmount,
    #[error("That is more than is left to refund.")]
    RefundTooLarge,
}

impl ApiError {
    fn status(&self) -> StatusCode {
        match self {
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::NoSuchEndpoint | Self::NoSuchOrder => StatusCode::NOT_FOUND,
            Self::MissingItem | Self::InvalidAmount => StatusCode::BAD_REQUEST,
            Self::RefundTooLarge => StatusCode::CONFLICT,
        }
    }
}

pub struct OrdersApi {
    /// The `Authorization` header that every request must have.
    authorization: String,
    orders: Mutex<Orders>,
}

impl OrdersApi {
    pub fn new(token: &str) -> Self {
        let mut orders = Orders::default();
        orders.add("acme", "Anvil", 89.5);
        orders.add("acme", "Giant magnet for buyer@acme.example", 640.0);
        orders.add("globex", "Hammock", 45.0);
        Self { authorization: format!("Bearer {token}"), orders: Mutex::new(orders) }
    }

    fn route(&self, head: &Parts, body: &Value) -> Result<Response, ApiError> {
        if head.headers.get(AUTHORIZATION).is_none_or(|given| *given != self.authorization) {
            return Err(ApiError::Unauthorized);
        }
        let segments: Vec<&str> = head.uri.path().split('/').skip(1).collect();
        let mut orders = self.orders.lock();
        match (head.method.as_str(), segments.as_slice()) {
            ("GET", ["tenants", tenant, "orders"]) => {
                let query = head.uri.query().unwrap_or_default();
                Ok(json_response(StatusCode::OK, orders.list(tenant, query)))
            }
            ("POST", ["tenants", tenant, "orders"]) => {
                let item = body["item"].as_str().ok_or(ApiError::MissingItem)?;
                let total = positive_amount(&body["total"])?;
                Ok(json_response(StatusCode::CREATED, orders.add(tenant, item, total)))
            }
            ("GET", ["tenants", tenant, "orders", id]) => Ok(json_response(StatusCode::OK, orders.find(tenant, id)?)),
            ("DELETE", ["tenants", tenant, "orders", id]) => {
                orders.remove(tenant, id)?;
                Ok(respond(StatusCode::NO_CONTENT, "application/json", String::new()))
            }
            ("POST", ["tenants", tenant, "orders", id, "refund"]) => {
                let amount = positive_amount(&body["amount"])?;
                let order = orders.find(tenant, id)?;
                order.refund(amount)?;
                Ok(json_response(StatusCode::OK, order))
            }
            _ => Err(ApiError::NoSuchEndpoint),
        }
    }
}

impl Service for OrdersApi {
    async fn respond(&self, request: Request<Incoming>, _: IpAddr) -> Response {
        let (head, body) = request.into_parts();
        let body = read_json(body).await.unwrap_or_default();
        match self.route(&head, &body) {
            Ok(response) => response,
            Err(error) => json_response(error.status(), json!({"message": error.to_string()})),
        }
    }
}

async fn read_json(body: Incoming) -> Option<Value> {
    let collected = Limited::new(body, MAX_BODY_BYTES).collect().await.ok()?;
    serde_json::from_slice(&collected.to_bytes()).ok()
}

fn json_response(status: StatusCode, body: impl Serialize) -> Response {
    respond(status, "application/json", json!(body).to_string())
}

fn positive_amount(value: &Value) -> Result<f64, ApiError> {
    match value.as_f64() {
        Some(amount) if amount > 0.0 => Ok(amount),
        _ => Err(ApiError::InvalidAmount),
    }
}

#[derive(Serialize)]
struct Order {
    id: u64,
    item: String,
    total: f64,
    refunded: f64,
    status: OrderStatus,
    #[serde(skip)]
    tenant: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(into = "&str")]
enum OrderStatus {
    Open,
    Refunded,
}

impl From<OrderStatus> for &str {
    fn from(status: OrderStatus) -> Self {
        match status {
            OrderStatus::Open => "open",
            OrderStatus::Refunded => "refunded",
        }
    }
}

impl Order {
    fn refund(&mut self, amount: f64) -> Result<(), ApiError> {
        if self.refunded + amount > self.total {
            return Err(ApiError::RefundTooLarge);
        }
        self.refunded += amount;
        if self.refunded >= self.total {
            self.status = OrderStatus::Refunded;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Orders {
    by_id: BTreeMap<u64, Order>,
    last_id: u64,
}

impl Orders {
    fn add(&mut self, tenant: &str, item: &str, total: f64) -> &Order {
        self.last_id += 1;
        let id = self.last_id;
        let order =
            Order { id, item: item.into(), total, refunded: 0.0, status: OrderStatus::Open, tenant: tenant.into() };
        self.by_id.entry(id).or_insert(order)
    }

    fn list(&self, tenant: &str, query: &str) -> Vec<&Order> {
        let query: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        let status = query.get("status");
        let limit = query.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(DEFAULT_PAGE_SIZE);
        self.by_id
            .values()
            .filter(|order| order.tenant == tenant)
            .filter(|order| status.is_none_or(|status| status == <&str>::from(order.status)))
            .take(limit)
            .collect()
    }

    fn find(&mut self, tenant: &str, id: &str) -> Result<&mut Order, ApiError> {
        let id = id.parse().map_err(|_| ApiError::NoSuchOrder)?;
        match self.by_id.get_mut(&id) {
            Some(order) if order.tenant == tenant => Ok(order),
            _ => Err(ApiError::NoSuchOrder),
        }
    }

    fn remove(&mut self, tenant: &str, id: &str) -> Result<(), ApiError> {
        let id = self.find(tenant, id)?.id;
        self.by_id.remove(&id);
        Ok(())
    }
}

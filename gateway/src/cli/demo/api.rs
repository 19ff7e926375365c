//! The API of `openapi-specs/orders.yaml`, with its orders in memory.

use std::collections::BTreeMap;

use http::header::AUTHORIZATION;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::transport::http::{Response, Service, respond};

#[derive(Clone, Serialize)]
struct Order {
    id: u64,
    item: String,
    total: f64,
    refunded: f64,
    status: &'static str,
    #[serde(skip)]
    tenant: String,
}

pub struct Orders {
    authorization: String,
    shop: Mutex<Shop>,
}

#[derive(Default)]
struct Shop {
    orders: BTreeMap<u64, Order>,
    last_id: u64,
}

type Reply = Result<(StatusCode, Value), (StatusCode, &'static str)>;

const NOT_FOUND: (StatusCode, &str) = (StatusCode::NOT_FOUND, "There is no such order.");

impl Orders {
    pub fn new(token: &str) -> Self {
        let mut shop = Shop::default();
        for (tenant, item, total) in
            [("acme", "Anvil", 89.5), ("acme", "Giant magnet", 640.0), ("globex", "Hammock", 45.0)]
        {
            shop.add(tenant, item, total);
        }
        Self { authorization: format!("Bearer {token}"), shop: Mutex::new(shop) }
    }
}

impl Service for Orders {
    async fn respond(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, 64 * 1024).collect().await.map(|it| it.to_bytes()).unwrap_or_default();
        let reply = match head.headers.get(AUTHORIZATION).is_some_and(|given| *given == self.authorization) {
            true => self.shop.lock().answer(&head, &serde_json::from_slice(&body).unwrap_or_default()),
            false => Err((StatusCode::UNAUTHORIZED, "This API needs its service token.")),
        };
        let (status, value) = reply.unwrap_or_else(|(status, message)| (status, json!({"message": message})));
        respond(status, "application/json", if value.is_null() { String::new() } else { value.to_string() })
    }
}

impl Shop {
    fn add(&mut self, tenant: &str, item: &str, total: f64) -> &Order {
        self.last_id += 1;
        let order =
            Order { id: self.last_id, item: item.into(), total, refunded: 0.0, status: "open", tenant: tenant.into() };
        self.orders.entry(self.last_id).or_insert(order)
    }

    fn find(&mut self, tenant: &str, id: &str) -> Result<&mut Order, (StatusCode, &'static str)> {
        id.parse().ok().and_then(|id| self.orders.get_mut(&id)).filter(|order| order.tenant == tenant).ok_or(NOT_FOUND)
    }

    fn answer(&mut self, head: &http::request::Parts, body: &Value) -> Reply {
        let query: BTreeMap<_, _> = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
        let amount = |key: &str| {
            body[key].as_f64().filter(|it| *it > 0.0).ok_or((StatusCode::BAD_REQUEST, "An amount is above zero."))
        };
        match (head.method.as_str(), &head.uri.path().split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("GET", ["tenants", tenant, "orders"]) => {
                let is_wanted =
                    |it: &&Order| it.tenant == *tenant && query.get("status").is_none_or(|status| status == it.status);
                let limit = query.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(20);
                Ok((StatusCode::OK, json!(self.orders.values().filter(is_wanted).take(limit).collect::<Vec<_>>())))
            }
            ("POST", ["tenants", tenant, "orders"]) => {
                let item = body["item"].as_str().ok_or((StatusCode::BAD_REQUEST, "An order has an item."))?;
                Ok((StatusCode::CREATED, json!(self.add(tenant, item, amount("total")?))))
            }
            ("GET", ["tenants", tenant, "orders", id]) => Ok((StatusCode::OK, json!(self.find(tenant, id)?))),
            ("DELETE", ["tenants", tenant, "orders", id]) => {
                let id = self.find(tenant, id)?.id;
                self.orders.remove(&id);
                Ok((StatusCode::NO_CONTENT, Value::Null))
            }
            ("POST", ["tenants", tenant, "orders", id, "refund"]) => {
                let (amount, order) = (amount("amount")?, self.find(tenant, id)?);
                if order.refunded + amount > order.total {
                    return Err((StatusCode::CONFLICT, "That is more than is left to refund."));
                }
                order.refunded += amount;
                order.status = if order.refunded >= order.total { "refunded" } else { "open" };
                Ok((StatusCode::OK, json!(order)))
            }
            _ => Err((StatusCode::NOT_FOUND, "There is no such endpoint.")),
        }
    }
}

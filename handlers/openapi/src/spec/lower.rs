//! From an operation to a tool and the recipe for its request.

use std::sync::Arc;

use http::Method;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use toolgate_core::mirror::Mirrored;
use toolgate_core::schema::Schema;
use toolgate_core::tool::{HttpEndpoint, Location, is_name_character, replace_runs};
use toolgate_core::{Tool, ToolSet, json};
use toolgate_upstream::is_read;
use url::Url;

use super::paths::Found;
use super::template::Template;
use super::{Documents, Located, Outputs, Place, Spec, is_true, names, swagger, text_of};
use crate::operation::Operation;
use crate::request::Routes;
use crate::schema::{Direction, Lowerer};

/// What all operations of one spec are lowered with.
pub(super) struct Context<'a> {
    pub documents: Documents<'a>,
    pub is_swagger: bool,
    pub is_3_0: bool,
    /// The top-level members that operations inherit.
    inherited: Value,
    /// A header's name is in lower case.
    pub api_keys: IndexSet<(Location, String)>,
    pub requests: Lowerer,
    pub responses: Lowerer,
    outputs: &'a Outputs,
    /// The operation being lowered, for warnings.
    current: String,
}

/// A tool that still lacks the definitions that its schemas refer to.
pub(super) struct Draft {
    tool: Tool,
    operation: Operation,
}

impl<'a> Context<'a> {
    pub fn new(mut documents: Documents<'a>, outputs: &'a Outputs) -> Result<Self, String> {
        let root = Place::default();
        let mut inherited = Map::new();
        for key in ["swagger", "openapi", "servers", "security", "consumes", "produces", "schemes", "host", "basePath"]
        {
            inherited.insert(key.to_owned(), documents.get(&root.child(key))?.value);
        }
        let mut inherited = Value::from(inherited);
        let (is_swagger, applies_siblings) = match (text_of(&inherited["openapi"]), text_of(&inherited["swagger"])) {
            (Some(version), _) if version == "3" || version.starts_with("3.0") => (false, false),
            (Some(version), _) if version.starts_with("3.") => (false, true),
            (None, Some(version)) if version.starts_with('2') => (true, false),
            (None, None) => {
                return Err("not an OpenAPI document: it has neither an `openapi` nor a `swagger` key".into());
            }
            (Some(version), _) | (_, Some(version)) => {
                return Err(format!(
                    "version {} is not supported; Swagger 2.0 and OpenAPI 3 are",
                    json::excerpt(&version, 20)
                ));
            }
        };
        if is_swagger {
            inherited["servers"] = swagger::servers(&inherited, documents.url(0).scheme());
        }
        Ok(Self {
            api_keys: api_keys(&mut documents, is_swagger),
            documents,
            is_swagger,
            is_3_0: !is_swagger && !applies_siblings,
            inherited,
            requests: Lowerer::new(Direction::Request, applies_siblings),
            responses: Lowerer::new(Direction::Response, applies_siblings),
            outputs,
            current: String::new(),
        })
    }

    pub fn warn(&mut self, warning: impl std::fmt::Display) {
        let warning = format!("{}: {warning}", self.current);
        if self.documents.count_entry(&warning).is_ok() {
            self.documents.warnings.push(warning);
        }
    }

    /// Lowers an operation, or says why it is skipped. Its path is added to `routes` either way.
    pub fn draft(&mut self, found: &Found, routes: &mut Routes) -> Result<Draft, String> {
        self.current = format!("{} {}", found.method, found.path);
        let draft = Template::parse(&found.path).and_then(|mut template| {
            let draft = self.operation(found, &mut template);
            routes.add(&found.method, &template.path);
            draft
        });
        for warning in std::mem::take(&mut self.requests.warnings) {
            self.warn(warning);
        }
        draft.map_err(|why| format!("{}: {why}", self.current))
    }

    fn operation(&mut self, found: &Found, template: &mut Template) -> Result<Draft, String> {
        let Found { method, path, .. } = found;
        let mut shared =
            |place: &Option<Place>| place.as_ref().map_or(Ok(Located::default()), |place| self.documents.get(place));
        let (shared_parameters, shared_servers) = (shared(&found.shared_parameters)?, shared(&found.shared_servers)?);
        let operation = self.documents.get(&found.place)?;
        let mut operation = self.documents.follow(operation)?;
        if !operation.value.is_object() {
            return Err("the operation is not an object".into());
        }
        let id = text_of(&operation.value["operationId"]).filter(|id| !id.is_empty());
        let endpoint = HttpEndpoint { method: method.clone(), path: path.clone() };
        if let Some(id) = &id {
            self.current += &format!(" ({id})");
        }
        let [consumes, produces, security] =
            ["consumes", "produces", "security"].map(|key| self.own_or_inherited(&mut operation, key));
        let (consumes, produces, security) = (consumes?, produces?, scopes(&security?));

        let mut declared = self.merged_parameters(shared_parameters, operation.take("parameters"))?;
        let body = swagger::request_body(&mut declared, &consumes).unwrap_or_else(|| operation.take("requestBody"));
        let mut parameters = self.parameters(declared, template)?;
        let body = self.request_body(body)?;
        names::assign(&mut parameters, body.is_some());

        let wants_output = match self.outputs {
            Outputs::All => true,
            Outputs::Only(keys) => keys.iter().any(|key| Some(key) == id.as_ref() || *key == endpoint.to_string()),
        };
        let (accept, output) = self.responses(operation.take("responses"), &produces, wants_output);

        let (body_argument, body) = body.unzip();
        let (arguments, parameters): (Vec<_>, Vec<_>) = parameters.into_iter().map(|it| (it.argument, it.wire)).unzip();
        let (mut properties, mut described) = (Map::new(), Vec::new());
        for argument in arguments.into_iter().chain(body_argument) {
            properties.insert(argument.parameter.argument.clone(), argument.schema);
            described.push(argument.parameter);
        }
        let required: Vec<&str> = described.iter().filter(|it| it.is_required).map(|it| it.argument.as_str()).collect();
        let mut input = json!({"type": "object"});
        input["properties"] = properties.into();
        if !required.is_empty() {
            input["required"] = required.into();
        }
        input["additionalProperties"] = false.into();

        let description = description(&operation.value, &endpoint);
        let own_id = id.clone().unwrap_or_else(|| endpoint.to_string());
        let mut tool = Tool::with_parameters(&own_id, &description, described, Schema::verbatim(&input));
        if !id.is_some_and(|id| id.contains(|character: char| character.is_ascii_alphanumeric())) {
            let words = format!("{} {path}", method.as_str().to_ascii_lowercase());
            tool.name = replace_runs(&words, is_name_character).trim_end_matches('_').to_owned();
        }
        tool.mirrored = Mirrored::all_in(&input).unwrap_or_default();
        tool.annotations = annotations(method);
        tool.endpoint = Some(endpoint);
        tool.tags = json::items(&operation.value["tags"]).iter().filter_map(text_of).collect();
        tool.security = security;
        tool.output = output.as_ref().map(Schema::verbatim);

        let servers = [&operation.value["servers"], &shared_servers.value, &self.inherited["servers"]];
        let server = servers.into_iter().find_map(|servers| servers.get(0));
        let keys = self.api_keys.iter().filter(|(location, _)| *location != Location::Header);
        let foreign_names: Vec<String> = keys.map(|(_, name)| name.clone()).chain(template.fixed_names()).collect();
        self.documents.count_use(server.map_or(0, json::size_of) + self.api_keys.len())?;
        for copied in foreign_names.iter().chain(tool.security.iter().flatten()) {
            self.documents.count_entry(copied)?;
        }
        let operation = Operation {
            method: method.clone(),
            server: self.server_url(server).map(Arc::from),
            foreign_names,
            path: template.path.clone(),
            fixed_query: template.fixed_query.clone(),
            parameters,
            body,
            accept,
        };
        Ok(Draft { tool, operation })
    }

    fn own_or_inherited(&mut self, operation: &mut Located, key: &str) -> Result<Value, String> {
        match operation.take(key).value {
            Value::Null => {
                self.documents.count_use(json::size_of(&self.inherited[key]))?;
                Ok(self.inherited[key].clone())
            }
            own => Ok(own),
        }
    }

    /// The path's parameters, with the operation's in the place of those of the same name and location.
    fn merged_parameters(&mut self, of_path: Located, own: Located) -> Result<Vec<Located>, String> {
        let mut merged = IndexMap::new();
        for parameter in [of_path, own].into_iter().flat_map(Located::into_items) {
            let parameter = self.documents.follow(parameter)?;
            let [location, name] = ["in", "name"].map(|key| text_of(&parameter.value[key]).unwrap_or_default());
            let name = if location == "header" { name.to_ascii_lowercase() } else { name };
            merged.insert((location, name), parameter);
        }
        Ok(merged.into_values().collect())
    }

    /// A server's whole URL. A relative one needs a spec that came from a URL.
    fn server_url(&self, server: Option<&Value>) -> Option<String> {
        let mut url = self.documents.url(0).join(&server.map_or_else(|| "/".to_owned(), with_defaults)).ok()?;
        url.set_query(None);
        url.set_fragment(None);
        let is_usable =
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && !url.as_str().contains('{');
        is_usable.then(|| url.as_str().trim_end_matches('/').to_owned())
    }

    pub fn finish(self, drafts: Vec<Draft>, routes: Routes, skipped: Vec<String>) -> Spec {
        let (requests, responses) =
            (Arc::new(self.requests.into_definitions()), Arc::new(self.responses.into_definitions()));
        let (mut tools, operations): (Vec<Tool>, Vec<Operation>) =
            drafts.into_iter().map(|it| (it.tool, it.operation)).unzip();
        for tool in &mut tools {
            tool.input.refer_to(&requests);
            if !tool.mirrored.is_empty() {
                // A client sends only the headers that it is shown, and a large schema is not shown whole.
                tool.mirrored = Mirrored::all_in(&tool.input.advertised()).unwrap_or_default();
            }
            tool.output.iter_mut().for_each(|output| output.refer_to(&responses));
        }
        let server = self.inherited["servers"].get(0).map(with_defaults);
        let server = server.and_then(|server| Url::parse("http://host").ok()?.join(&server).ok());
        let mut parameters = operations.iter().flat_map(|operation| &operation.parameters);
        Spec {
            uses_etags: parameters
                .any(|it| ["if-match", "if-none-match"].iter().any(|name| it.name.eq_ignore_ascii_case(name))),
            server_path: server.map(|url| url.path().trim_end_matches('/').to_owned()).filter(|path| !path.is_empty()),
            tools: Arc::new(ToolSet::new(tools)),
            operations,
            routes,
            diagnostics: Arc::new(toolgate_core::handler::Diagnostics { skipped, warnings: self.documents.warnings }),
        }
    }
}

/// In one pass: a default that names other variables could otherwise grow without bound.
fn with_defaults(server: &Value) -> String {
    const LONGEST_URL: usize = 8192;
    let mut url = String::new();
    for piece in server["url"].as_str().unwrap_or_default().split_inclusive('}') {
        let filled = piece
            .strip_suffix('}')
            .filter(|_| url.len() < LONGEST_URL)
            .and_then(|piece| piece.rsplit_once('{'))
            .and_then(|(before, name)| Some(before.to_owned() + &text_of(&server["variables"][name]["default"])?));
        url += filled.as_deref().unwrap_or(piece);
    }
    url
}

fn api_keys(documents: &mut Documents<'_>, is_swagger: bool) -> IndexSet<(Location, String)> {
    use openapiv3::{APIKeyLocation, SecurityScheme};
    let root = Place::default();
    let schemes =
        if is_swagger { root.child("securityDefinitions") } else { root.child("components").child("securitySchemes") };
    let places = documents.member_places(&schemes).unwrap_or_default();
    let key = |place: &Place| {
        let scheme = documents.get(place).and_then(|scheme| documents.follow(scheme)).ok()?.value;
        let skeleton = json!({"type": scheme["type"], "in": scheme["in"], "name": scheme["name"]});
        match serde_json::from_value(skeleton).ok()? {
            SecurityScheme::APIKey { location: APIKeyLocation::Query, name, .. } => Some((Location::Query, name)),
            SecurityScheme::APIKey { location: APIKeyLocation::Header, name, .. } => {
                Some((Location::Header, name.to_ascii_lowercase()))
            }
            SecurityScheme::APIKey { location: APIKeyLocation::Cookie, name, .. } => Some((Location::Cookie, name)),
            _ => None,
        }
    };
    places.values().filter_map(key).collect()
}

/// The alternatives of a `security` list that name scopes. One that needs only an API key says nothing about a caller.
fn scopes(security: &Value) -> Vec<Vec<String>> {
    let all_of = |requirement: &Value| -> Vec<String> {
        json::members(requirement).flat_map(|(_, scopes)| json::strings(scopes)).map(str::to_owned).collect()
    };
    json::items(security).iter().map(all_of).filter(|scopes| !scopes.is_empty()).collect()
}

fn description(operation: &Value, endpoint: &HttpEndpoint) -> String {
    let [summary, details] = ["summary", "description"].map(|key| text_of(&operation[key]).unwrap_or_default());
    let text = match (summary.trim(), details.trim()) {
        ("", "") => endpoint.to_string(),
        (summary, details) if details.starts_with(summary) => details.to_owned(),
        (summary, details) => format!("{summary}\n\n{details}").trim_end().to_owned(),
    };
    if is_true(&operation["deprecated"]) { format!("(Deprecated) {text}") } else { text }
}

fn annotations(method: &Method) -> Map<String, Value> {
    let is_idempotent = is_read(method) || matches!(*method, Method::PUT | Method::DELETE);
    // A POST can destroy things too, and its method does not say.
    let hints =
        [("readOnlyHint", is_read(method)), ("destructiveHint", !is_read(method)), ("idempotentHint", is_idempotent)];
    hints.into_iter().map(|(name, holds)| (name.to_owned(), holds.into())).collect()
}

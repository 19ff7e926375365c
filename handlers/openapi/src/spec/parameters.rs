//! Lowering parameters.

use foldhash::{HashMap, HashSet};
use http::HeaderName;
use openapiv3::{PathStyle, QueryStyle};
use serde_json::{Value, json};
use toolgate_core::mirror::Mirrored;
use toolgate_core::tool::Location;
use toolgate_core::{mirror, tool};
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::lower::Context;
use super::template::{Template, bare_name};
use super::{Located, is_true, swagger, text_of};
use crate::operation;
use crate::operation::{Encoding, Place, Style, Styling};

/// The gateway owns these, or they describe one hop, or they would change the method.
const NEVER_ARGUMENTS: [&str; 21] = [
    "x-forwarded-host",
    "forwarded",
    "authorization",
    "accept",
    "content-type",
    "cookie",
    "host",
    "content-length",
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

/// Servers and proxies take about 100 headers in all.
const MOST_MIRRORED: usize = 64;

/// A top-level property of the input schema.
pub(super) struct Argument {
    pub parameter: tool::Parameter,
    pub schema: Value,
}

pub(super) struct Lowered {
    pub argument: Argument,
    pub wire: operation::Parameter,
}

impl Context<'_> {
    /// The parameters that become arguments. Each variable of `template` ends up with the name of one of them.
    pub fn parameters(&mut self, mut declared: Vec<Located>, template: &mut Template) -> Result<Vec<Lowered>, String> {
        self.match_template(&mut declared, template);
        let fixed_names: HashSet<String> = template.fixed_names().collect();
        let mut lowered = Vec::new();
        for parameter in declared {
            let name = text_of(&parameter.value["name"]).unwrap_or_default();
            let is_api_key = |location, name: &str| self.api_keys.contains(&(location, name.to_owned()));
            let is_taken = match parameter.value["in"].as_str() {
                Some("header") => {
                    let name = name.to_ascii_lowercase();
                    NEVER_ARGUMENTS.contains(&name.as_str()) || is_api_key(Location::Header, &name)
                }
                Some("cookie") => is_api_key(Location::Cookie, &name),
                Some("query") => fixed_names.contains(&name) || is_api_key(Location::Query, &name),
                _ => false,
            };
            if !is_taken {
                lowered.push(self.parameter(parameter).map_err(|why| format!("the parameter `{name}`: {why}"))?);
            }
        }
        self.drop_invalid_mirrors(&mut lowered);
        Ok(lowered)
    }

    /// Clients drop a tool over one `x-mcp-header` that is not valid.
    fn drop_invalid_mirrors(&mut self, parameters: &mut [Lowered]) {
        let mut taken = HashSet::default();
        for Lowered { argument, wire } in parameters {
            let Some(header) = argument.schema.get(mirror::KEYWORD) else { continue };
            let alone = json!({"properties": {"": {"type": argument.schema["type"], mirror::KEYWORD: header}}});
            let why = match Mirrored::all_in(&alone).map(|mut all| all.pop().map(|mirrored| mirrored.header)) {
                Err(why) => why,
                Ok(name) if taken.contains(&name) => format!("its {} {header} is repeated", mirror::KEYWORD),
                Ok(_) if taken.len() == MOST_MIRRORED => format!("{MOST_MIRRORED} others already are"),
                Ok(name) => {
                    taken.insert(name);
                    continue;
                }
            };
            self.warn(format!("the parameter `{}` is not mirrored: {why}", wire.name));
            argument.schema.as_object_mut().map(|schema| schema.shift_remove(mirror::KEYWORD));
        }
    }

    fn match_template(&mut self, declared: &mut Vec<Located>, template: &mut Template) {
        let in_path = declared.iter().enumerate().filter(|(_, it)| it.value["in"] == "path");
        let mut positions: HashMap<String, usize> =
            in_path.filter_map(|(index, it)| Some((text_of(&it.value["name"])?, index))).collect();
        for (key, name) in &template.query_variables {
            if let Some(index) = positions.remove(name) {
                (declared[index].value["in"], declared[index].value["name"]) = ("query".into(), key.as_str().into());
            }
        }
        let mut used = HashSet::default();
        for (name, keeps_slashes) in template.variables() {
            if !positions.contains_key(name) {
                *name = bare_name(name).to_owned();
            }
            match positions.get(name).copied() {
                Some(index) => *keeps_slashes |= is_true(&declared[index].value["x-multi-segment"]),
                None => {
                    self.warn(format!("the path's `{{{name}}}` is not declared, so it is taken as text"));
                    let value = json!({"name": name, "in": "path", "schema": {"type": "string"}});
                    positions.insert(name.clone(), declared.len());
                    declared.push(Located { value, ..Located::default() });
                }
            }
            used.insert(name.clone());
        }
        let is_unused = |it: &mut Located| {
            it.value["in"] == "path" && text_of(&it.value["name"]).is_some_and(|name| !used.contains(&name))
        };
        for unused in declared.extract_if(.., is_unused) {
            self.warn(format!("the path parameter {} is not in the path, so it is left out", unused.value["name"]));
        }
    }

    fn parameter(&mut self, mut declared: Located) -> Result<Lowered, String> {
        if self.is_swagger || (declared.value.get("schema").is_none() && declared.value.get("type").is_some()) {
            swagger::parameter(&mut declared.value);
        }
        let (name, location, place, styling) = self.skeleton(&declared.value)?;
        let mut mirrored_as = None;
        let (mut schema, encoding) = match declared.take("content").into_members().into_iter().next() {
            Some((media_type, described)) => {
                let mut described = self.documents.follow(described)?;
                let schema = self.requests.lower(&mut self.documents, &described.take("schema"))?;
                let encoding = match media::kind_of(&media_type) {
                    MediaKind::Json => Encoding::Json,
                    MediaKind::Form if place == Place::QueryString => {
                        Encoding::Form(self.fields(&schema, described, false)?)
                    }
                    _ => Encoding::Styled(styling),
                };
                (schema, encoding)
            }
            None => {
                let schema = declared.take("schema");
                let lowered = self.requests.lower(&mut self.documents, &schema)?;
                mirrored_as = schema.value.get(mirror::KEYWORD).cloned();
                if mirrored_as.is_none() && schema.value.get("$ref").is_some() {
                    let target = self.documents.follow(schema).ok();
                    mirrored_as = target.and_then(|target| target.value.get(mirror::KEYWORD).cloned());
                }
                (lowered, Encoding::Styled(styling))
            }
        };
        self.requests.make_argument(&mut self.documents, &mut schema, text_of(&declared.value["description"]))?;
        if let Some(header) = mirrored_as {
            schema[mirror::KEYWORD] = header;
        }
        if is_true(&declared.value["deprecated"]) {
            schema["deprecated"] = true.into();
        }
        let is_required = location == Location::Path || is_true(&declared.value["required"]);
        let parameter = tool::Parameter { argument: String::new(), wire_name: name.clone(), location, is_required };
        let wire = operation::Parameter { argument: String::new(), name, place, encoding };
        Ok(Lowered { argument: Argument { parameter, schema }, wire })
    }

    /// Types the parameter without its schema. What 3.2 added is first put in 3.0's terms.
    fn skeleton(&mut self, declared: &Value) -> Result<(String, Location, Place, Styling), String> {
        let (is_query_string, is_cookie_style) = (declared["in"] == "querystring", declared["style"] == "cookie");
        let name = text_of(&declared["name"]).filter(|name| !name.is_empty()).ok_or("it has no name")?;
        let location = if is_query_string { &json!("query") } else { &declared["in"] };
        let plain = json!({"name": name, "in": location, "content": {}});
        let typed = |skeleton: Value| serde_json::from_value::<openapiv3::Parameter>(skeleton);
        let styled = Some(&declared["style"]).filter(|style| style.is_string() && !is_cookie_style).and_then(|style| {
            let mut skeleton = plain.clone();
            skeleton["style"] = style.clone();
            typed(skeleton)
                .inspect_err(|_| self.warn(format!("`{name}` cannot have the style {style}, so it has the usual one")))
                .ok()
        });
        let parameter =
            styled.map_or_else(|| typed(plain), Ok).map_err(|_| format!("its location {location} is not valid"))?;
        let (location, place, style) = match parameter {
            openapiv3::Parameter::Query { style, .. } => {
                (Location::Query, if is_query_string { Place::QueryString } else { Place::Query }, query_style(&style))
            }
            openapiv3::Parameter::Path { style: PathStyle::Label, .. } => (Location::Path, Place::Path, Style::Label),
            openapiv3::Parameter::Path { style: PathStyle::Matrix, .. } => (Location::Path, Place::Path, Style::Matrix),
            openapiv3::Parameter::Path { .. } => (Location::Path, Place::Path, Style::Simple(',')),
            openapiv3::Parameter::Header { .. } => {
                let header = HeaderName::try_from(&name).map_err(|_| "this is not a valid header name")?;
                (Location::Header, Place::Header(header), Style::Simple(','))
            }
            openapiv3::Parameter::Cookie { .. } => {
                (Location::Cookie, Place::Cookie, if is_cookie_style { Style::Cookie } else { Style::Form(',') })
            }
        };
        Ok((name, location, place, styling(style, declared)))
    }
}

pub(super) fn query_style(style: &QueryStyle) -> Style {
    match style {
        QueryStyle::Form => Style::Form(','),
        QueryStyle::SpaceDelimited => Style::Form(' '),
        QueryStyle::PipeDelimited => Style::Form('|'),
        QueryStyle::DeepObject => Style::DeepObject,
    }
}

/// `style` with what a Parameter or Encoding Object adds to it.
pub(super) fn styling(style: Style, declared: &Value) -> Styling {
    let style = match (style, declared[swagger::DELIMITER].as_str().and_then(|text| text.chars().next())) {
        (Style::Form(_), Some(delimiter)) => Style::Form(delimiter),
        (Style::Simple(_), Some(delimiter)) => Style::Simple(delimiter),
        _ => style,
    };
    let explode =
        if declared["explode"].is_null() { Styling::of(style).explode } else { is_true(&declared["explode"]) };
    Styling { style, explode, allow_reserved: is_true(&declared["allowReserved"]) }
}

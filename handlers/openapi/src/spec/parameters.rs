//! Lowering parameters.

use foldhash::{HashMap, HashSet};
use http::HeaderName;
use indexmap::IndexMap;
use serde_json::{Value, json};
use toolgate_core::mirror;
use toolgate_core::mirror::Mirrored;
use toolgate_core::tool::Location;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::state::LoweringState;
use super::stubs::{self, StyledLocation};
use super::styling::styling;
use super::template::{PathTemplate, bare_name, router_variables};
use super::{fields, slashes, swagger};
use crate::document::{Dialect, Documents, Located, SpecError, is_true, text_of};
use crate::operation::{Encoding, Style, WireLocation, WireParameter};

/// These headers never become arguments: the gateway owns them, or they describe one hop, or they change the method.
const RESERVED_HEADERS: [&str; 21] = [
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

/// Those of them that an API can require, and that are sent only if the source's settings give them.
const CONFIGURED_HEADERS: [&str; 5] =
    ["authorization", "cookie", "x-http-method-override", "x-http-method", "x-method-override"];

/// Servers and proxies take about 100 headers in all.
const MAX_MIRRORED: usize = 64;

pub(super) struct LoweredParameter {
    /// Its `argument` is empty until the operation's arguments are named.
    pub wire: WireParameter,
    pub location: Location,
    pub is_required: bool,
    pub schema: Value,
}

/// Where a parameter goes in a request, and in what style.
struct Placement {
    location: WireLocation,
    style: Style,
}

/// The path's parameters, with the operation's in the place of those of the same name and location.
pub(super) fn merge(state: &mut LoweringState<'_>, of_path: Located, own: Located) -> Result<Vec<Located>, SpecError> {
    let mut merged = IndexMap::new();
    for parameter in of_path.into_items().into_iter().chain(own.into_items()) {
        let parameter = state.documents.follow(parameter)?;
        let location = text_of(&parameter.value["in"]).unwrap_or_default();
        let mut name = text_of(&parameter.value["name"]).unwrap_or_default();
        if location == "header" {
            name.make_ascii_lowercase();
        }
        merged.insert((location, name), parameter);
    }
    Ok(merged.into_values().collect())
}

/// Parses a path's `key`, in which the `declared` parameters may be written as a router would.
pub(super) fn template_of(
    state: &mut LoweringState<'_>,
    key: &str,
    declared: &[Located],
) -> Result<PathTemplate, SpecError> {
    let names: HashSet<String> = declared.iter().filter_map(name_in_path).collect();
    let is_declared = |name: &str| names.contains(name);
    let mut template = PathTemplate::with_parameters(key, &is_declared)?;
    if let Some(name) = router_variables(key, &is_declared).find(|name| !is_declared(name)) {
        state.defects.push(format!("`{name}` in the path looks like a variable, but no parameter fills it"));
    }
    if template.fixed_query.contains("%7B") && key.split_once('?').is_some_and(|(_, query)| query.contains('{')) {
        state.defects.push("a variable in the path's query is not a whole value, so it is never filled".to_owned());
    }
    release_declared_names(&mut template, declared.iter().map(|parameter| &parameter.value), &mut state.documents)?;
    Ok(template)
}

/// The key `/users?name` only says that the operation takes that parameter, unless it is a mere flag.
pub(super) fn release_declared_names<'a>(
    template: &mut PathTemplate,
    declared: impl Iterator<Item = &'a Value>,
    documents: &mut Documents<'_>,
) -> Result<(), SpecError> {
    for value in declared.filter(|parameter| parameter["in"] == "query") {
        let schema = value.get("schema").unwrap_or(value);
        if let Some(name) = value["name"].as_str()
            && !template.fixed_query.is_empty()
            && schema.get("enum").is_none()
            && schema["type"] != "boolean"
            && !is_true(&value["allowEmptyValue"])
        {
            documents.budget.spend(template.fixed_query.len())?;
            template.release_bare_name(name);
        }
    }
    Ok(())
}

/// Lowers the parameters that become arguments. Each variable of `template` ends up with the name of one of them.
pub(super) fn lower(
    state: &mut LoweringState<'_>,
    mut declared: Vec<Located>,
    template: &mut PathTemplate,
) -> Result<Vec<LoweredParameter>, SpecError> {
    match_template(state, &mut declared, template)?;
    let fixed_names: HashSet<String> = template.fixed_names().collect();
    let mut lowered = Vec::new();
    for parameter in declared {
        let name = text_of(&parameter.value["name"]).unwrap_or_default();
        let is_set_by_gateway = match parameter.value["in"].as_str() {
            Some("header") => {
                let name = name.to_ascii_lowercase();
                RESERVED_HEADERS.contains(&name.as_str()) || state.api_keys.contains(Location::Header, &name)
            }
            Some("cookie") => state.api_keys.contains(Location::Cookie, &name),
            Some("query") => fixed_names.contains(&name) || state.api_keys.contains(Location::Query, &name),
            _ => false,
        };
        let is_required = is_true(&parameter.value["required"]);
        if is_set_by_gateway {
            if is_required && !fixed_names.contains(&name) {
                let needed = needed_setting(state, &parameter.value, &name);
                state.needed_settings.extend(needed);
            }
        } else if !is_required && parameter.value["in"] != "path" && !is_usable_name(&name, &parameter.value) {
            state.warn(format!("the optional parameter {name:?} has no name that can be sent, so it is left out"));
        } else {
            lowered.push(lower_one(state, parameter).map_err(|error| error.about(format!("the parameter `{name}`")))?);
        }
    }
    drop_invalid_mirrors(state, &mut lowered);
    Ok(lowered)
}

fn is_usable_name(name: &str, declared: &Value) -> bool {
    !name.trim().is_empty() && (declared["in"] != "header" || HeaderName::try_from(name).is_ok())
}

/// What the source's settings must give for a required parameter that is no argument.
fn needed_setting(state: &LoweringState<'_>, declared: &Value, name: &str) -> Option<(Location, String)> {
    match declared["in"].as_str()? {
        "header" => {
            let name = name.to_ascii_lowercase();
            let is_needed =
                CONFIGURED_HEADERS.contains(&name.as_str()) || state.api_keys.contains(Location::Header, &name);
            is_needed.then_some((Location::Header, name))
        }
        "cookie" => Some((Location::Cookie, name.to_owned())),
        _ => Some((Location::Query, name.to_owned())),
    }
}

/// Makes the path parameters and the template's variables agree, which in real specs they often do not.
fn match_template(
    state: &mut LoweringState<'_>,
    declared: &mut Vec<Located>,
    template: &mut PathTemplate,
) -> Result<(), SpecError> {
    let mut index_by_name = HashMap::default();
    for (index, parameter) in declared.iter().enumerate() {
        if let Some(name) = name_in_path(parameter) {
            index_by_name.insert(name, index);
        }
    }
    for variable in &template.query_variables {
        if let Some(index) = index_by_name.remove(&variable.parameter) {
            declared[index].value["in"] = "query".into();
            declared[index].value["name"] = variable.key.as_str().into();
            continue;
        }
        state.documents.budget.spend(declared.len())?;
        let in_query =
            |name: &str| declared.iter().position(|it| it.value["in"] == "query" && it.value["name"] == name);
        if let Some(index) = in_query(&variable.key).or_else(|| in_query(&variable.parameter)) {
            declared[index].value["name"] = variable.key.as_str().into();
        } else {
            state.warn(format!("the path's `{{{}}}` is not declared, so it is taken as text", variable.parameter));
            let value = json!({"name": variable.key, "in": "query", "schema": {"type": "string"}});
            declared.push(Located { value, ..Located::default() });
        }
    }
    let mut used = HashSet::default();
    for variable in template.variables_mut() {
        let is_declared_as_written = index_by_name.contains_key(&variable.name);
        let name = if is_declared_as_written { &variable.name } else { bare_name(&variable.name) }.to_owned();
        let index = *index_by_name.entry(name.clone()).or_insert_with(|| {
            state.warn(format!("the path's `{{{name}}}` is not declared, so it is taken as text"));
            let value = json!({"name": name, "in": "path", "schema": {"type": "string"}});
            declared.push(Located { value, ..Located::default() });
            declared.len() - 1
        });
        slashes::apply_parameter(state, variable, &mut declared[index])?;
        variable.name.clone_from(&name);
        used.insert(name);
    }
    let is_unused = |parameter: &mut Located| name_in_path(parameter).is_some_and(|name| !used.contains(&name));
    for unused in declared.extract_if(.., is_unused) {
        state.warn(format!("the path parameter {} is not in the path, so it is left out", unused.value["name"]));
    }
    Ok(())
}

/// The parameter's name, if it is a path parameter.
fn name_in_path(parameter: &Located) -> Option<String> {
    if parameter.value["in"] == "path" { text_of(&parameter.value["name"]) } else { None }
}

fn lower_one(state: &mut LoweringState<'_>, mut declared: Located) -> Result<LoweredParameter, SpecError> {
    // Some OpenAPI 3 specs still write a parameter's type as Swagger did.
    let has_swagger_form = declared.value.get("schema").is_none() && declared.value.get("type").is_some();
    if state.dialect == Dialect::Swagger2 || has_swagger_form {
        swagger::upgrade_parameter(&mut declared.value);
    }
    let name = text_of(&declared.value["name"]).unwrap_or_default();
    if name.is_empty() {
        return Err(SpecError::new("it has no name"));
    }
    let placement = placement(state, &name, &declared.value)?;

    let mut encoding = Encoding::Styled(styling(placement.style, &declared.value));
    let mut mirror_header = None;
    let mut schema;
    if let Some((media_type, content)) = declared.take("content").into_members().into_iter().next() {
        let mut content = state.documents.follow(content)?;
        schema = state.lower_request_schema(&content.take("schema"))?;
        match media::kind_of(&media_type) {
            MediaKind::Json => encoding = Encoding::Json,
            MediaKind::Form if placement.location == WireLocation::QueryString => {
                encoding = Encoding::Form(fields::of_form(state, content)?);
            }
            _ => {}
        }
    } else {
        let original = declared.take("schema");
        schema = state.lower_request_schema(&original)?;
        mirror_header = mirror_header_of(state, original);
    }
    state.make_argument(&mut schema, &declared.value)?;
    if let Some(header) = mirror_header {
        schema[mirror::KEYWORD] = header;
    }
    if is_true(&declared.value["deprecated"]) {
        schema["deprecated"] = true.into();
    }

    let location = match placement.location {
        WireLocation::Path => Location::Path,
        WireLocation::Query | WireLocation::QueryString => Location::Query,
        WireLocation::Header(_) => Location::Header,
        WireLocation::Cookie => Location::Cookie,
    };
    let is_required = location == Location::Path || is_true(&declared.value["required"]);
    let wire = WireParameter { argument: String::new(), name, location: placement.location, encoding };
    Ok(LoweredParameter { wire, location, is_required, schema })
}

fn placement(state: &mut LoweringState<'_>, name: &str, declared: &Value) -> Result<Placement, SpecError> {
    // 3.2 added these two, which are first put in 3.0's terms.
    let is_query_string = declared["in"] == "querystring";
    let has_cookie_style = declared["style"] == "cookie";
    let location = if is_query_string { &json!("query") } else { &declared["in"] };

    let mut styled = None;
    if let Some(style) = declared["style"].as_str()
        && !has_cookie_style
    {
        styled = stubs::styled_location(location, Some(style));
        if styled.is_none() {
            state.warn(format!("`{name}` cannot have the style {}, so it has the usual one", declared["style"]));
        }
    }
    let Some(styled) = styled.or_else(|| stubs::styled_location(location, None)) else {
        return Err(SpecError::new(format!("its location {location} is not valid")));
    };
    Ok(match styled {
        StyledLocation::Path(style) => Placement { location: WireLocation::Path, style },
        StyledLocation::Query(style) if is_query_string => Placement { location: WireLocation::QueryString, style },
        StyledLocation::Query(style) => Placement { location: WireLocation::Query, style },
        StyledLocation::Header => {
            let header = HeaderName::try_from(name).map_err(|_| SpecError::new("this is not a valid header name"))?;
            Placement { location: WireLocation::Header(header), style: Style::Simple(',') }
        }
        StyledLocation::Cookie if has_cookie_style => {
            Placement { location: WireLocation::Cookie, style: Style::Cookie }
        }
        StyledLocation::Cookie => Placement { location: WireLocation::Cookie, style: Style::Form(',') },
    })
}

/// The `x-mcp-header` of a schema or of what it refers to. Lowering drops it, as it does all unknown keywords.
fn mirror_header_of(state: &mut LoweringState<'_>, schema: Located) -> Option<Value> {
    if let Some(header) = schema.value.get(mirror::KEYWORD) {
        return Some(header.clone());
    }
    let target = state.documents.follow(schema).ok()?;
    target.value.get(mirror::KEYWORD).cloned()
}

/// Clients drop a whole tool over one `x-mcp-header` that is not valid, so such a one is removed with a warning.
fn drop_invalid_mirrors(state: &mut LoweringState<'_>, parameters: &mut [LoweredParameter]) {
    let mut taken = HashSet::default();
    for LoweredParameter { wire, schema, .. } in parameters {
        let Some(header) = schema.get(mirror::KEYWORD) else { continue };
        let Err(error) = claim_mirror(header, &schema["type"], &mut taken) else { continue };
        state.warn(format!("the parameter `{}` is not mirrored: {error}", wire.name));
        if let Some(members) = schema.as_object_mut() {
            members.shift_remove(mirror::KEYWORD);
        }
    }
}

/// Adds the header that an argument of this type is mirrored in to `taken`, if it may be.
fn claim_mirror(header: &Value, schema_type: &Value, taken: &mut HashSet<HeaderName>) -> Result<(), SpecError> {
    let alone = json!({"properties": {"": {"type": schema_type, mirror::KEYWORD: header}}});
    for mirrored in Mirrored::all_in(&alone).map_err(|error| SpecError::new(error.to_string()))? {
        if taken.contains(&mirrored.header) {
            return Err(SpecError::new(format!("its {} {header} is repeated", mirror::KEYWORD)));
        }
        if taken.len() == MAX_MIRRORED {
            return Err(SpecError::new(format!("{MAX_MIRRORED} others already are")));
        }
        taken.insert(mirrored.header);
    }
    Ok(())
}

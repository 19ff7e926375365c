//! Making definitions of templates: one for each tenant, and one for the example that stands for them all.

use toolgate_core::settings::{At, ConfigError, Secret, SecretValue};

use super::definition::{Definition, Filling, check_id, example_id};
use super::environment::Secrets;
use super::providers::Input;
use crate::config::{Author, Config, Restrictions, ServerConfig, Setting};
use crate::policy::Policy;
use crate::state::{Origin, TemplateOrigin};

pub fn author(origin: &Origin) -> Author {
    if origin.owner().is_some() { Author::Customer } else { Author::Operator }
}

/// Checks what loading the examples would not show.
pub fn check_templates(config: &Config) -> Result<(), ConfigError> {
    for (name, template) in &config.templates {
        let example = template.example().at(name).at("templates")?;
        if !template.shares_tools() {
            check_rules(example).at("server").at(name).at("templates")?;
        }
    }
    Ok(())
}

fn check_rules(example: &ServerConfig) -> Result<(), ConfigError> {
    let mut names = Vec::new();
    for (position, source) in example.sources.iter().enumerate() {
        source.kind().at(position).at("sources")?;
        names.push(source.name_at(position));
    }
    Policy::new(example, &names.iter().map(String::as_str).collect::<Vec<_>>()).map(drop)
}

/// The example of each template whose tenants share its tools.
pub fn examples(main: &Input) -> impl Iterator<Item = Definition> {
    main.config.templates.iter().filter(|(_, template)| template.shares_tools()).filter_map(|(name, template)| {
        let origin =
            Origin::Template(TemplateOrigin { name: name.clone(), file: main.yaml()?.clone(), tenant: None }.into());
        Some(Definition::new(example_id(name).into(), template.example().ok()?.clone(), origin))
    })
}

/// The origin of a tenant whose values are at `home`.
pub fn tenant_origin(main: &Input, template: &str, home: Origin) -> Origin {
    let Some(file) = main.yaml().cloned() else { return home };
    Origin::Template(TemplateOrigin { name: template.to_owned(), file, tenant: Some(home) }.into())
}

/// Whether the tenant `id` of the main file is sure to build, and has no file to be followed.
pub fn can_wait(id: &str, given: &ServerConfig, main: &Config, secrets: Secrets) -> bool {
    let Some(template) = given.template.as_ref().and_then(|name| main.templates.get(name)) else { return false };
    let is_at_hand = |setting: &Setting| match setting {
        Setting::SecretAt(Secret::Env(name)) => secrets == Secrets::Optional || SecretValue::from_env(name).is_ok(),
        Setting::SecretAt(_) => false,
        Setting::Data(_) | Setting::SecretText(_) => true,
    };
    // One with capitals may have the audience of another, which is found among those that are built at load.
    template.shares_tools()
        && check_id(id).is_ok()
        && !id.contains(char::is_uppercase)
        && template
            .resolve(id, &given.values, Author::Operator)
            .is_ok_and(|values| values.iter().all(|(_, value)| is_at_hand(value)))
}

/// Puts the template's server in the place of a `{template, values}`. `previous` is the last outcome for this id.
pub fn expand(definition: Definition, main: &Input, previous: Option<&Definition>) -> Definition {
    let Ok(given) = definition.config.clone() else { return unreadable(definition, main, previous) };
    let Some(name) = &given.template else { return definition };
    let template = match main.config.template(name) {
        Ok(template) => template.clone(),
        Err(error) => return definition.failed(error, Restrictions::total()),
    };
    let origin = tenant_origin(main, name, definition.origin.clone());
    let filling = Filling { template, given: given.clone() };
    if let Some(previous) = previous
        && previous.config.is_ok()
        && previous.filling.as_ref() == Some(&filling)
        && author(&previous.origin) == author(&origin)
    {
        return Definition { origin, ..previous.clone() };
    }
    match fill(&definition.id, &filling, author(&origin)) {
        Ok(config) => Definition { config: Ok(config.into()), origin, filling: Some(filling), ..definition },
        Err(error) => {
            let restrictions = filling.template.restrictions(&definition.id, &given.values, author(&origin));
            Definition { origin, filling: Some(filling), ..definition.failed(error, restrictions) }
        }
    }
}

/// A tenant whose file no longer parses still takes on the restrictions of its template.
fn unreadable(definition: Definition, main: &Input, previous: Option<&Definition>) -> Definition {
    // One that has lost its grant or its secret must not get them back from the last values.
    if definition.salvaged.as_ref().is_some_and(|salvaged| salvaged.is_total()) {
        return definition;
    }
    let Some(filling) = previous.and_then(|previous| previous.filling.clone()) else { return definition };
    let restrictions = main.config.restrictions_of_tenant(&definition.id, &filling.given, author(&definition.origin));
    Definition { salvaged: Some(restrictions.into()), filling: Some(filling), ..definition }
}

/// The error is under the tenant's own keys.
pub fn fill(id: &str, Filling { template, given }: &Filling, author: Author) -> Result<ServerConfig, ConfigError> {
    let values = template.resolve(id, &given.values, author)?;
    template.fill(values).map_err(misfit)
}

/// Turns an error in a tenant's server into one of its values.
pub fn misfit(error: ConfigError) -> ConfigError {
    ConfigError::new(format!("they do not fit the template: {error}")).at("values")
}

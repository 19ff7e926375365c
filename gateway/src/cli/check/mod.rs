//! `toolgate check`.

mod feature_globs;
mod report;

use clap::Args;
use toolgate_core::settings::{At, ConfigError, WordOr};

use self::report::Report;
use super::inputs::{Inputs, Loaded};
use super::output::{CommandResult, counted, exit_code, printable, say};
use super::serve::{off_thread, redis_settings, tracing};
use super::stored;
use crate::config::AuditConfig;
use crate::limits::memory_warning;
use crate::load::{Input, Secrets, kubernetes};
use crate::state::{Health, Origin, Snapshot};
use crate::store::Redis;
use crate::transport::http::acceptor;

#[derive(Args)]
pub struct CheckArguments {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Go on without the secrets that are absent, and without the issuers' keys, as in CI.
    #[arg(long)]
    no_secrets: bool,
    /// Also exit 1 on a warning or a skipped operation.
    #[arg(long)]
    strict: bool,
}

pub async fn run(arguments: CheckArguments) -> CommandResult {
    let secrets = if arguments.no_secrets { Secrets::Optional } else { Secrets::Required };
    let loaded = arguments.inputs.load(None, secrets).await?;
    let mut errors: Vec<String> = loaded.turned_away().collect();
    let Loaded { input, supervisor, snapshot } = loaded;

    // Health depends on the issuers' keys, so they are waited for first.
    let (supervisor, issuer_problems) = off_thread(move || {
        let problems = if secrets == Secrets::Required { supervisor.issuer_problems() } else { Vec::new() };
        Ok((supervisor, problems))
    })
    .await?;

    let mut report = Report::default();
    for id in supervisor.ids() {
        let Some(entry) = snapshot.servers.get(id).or_else(|| snapshot.servers.example(id)) else { continue };
        let health = Health::of(entry, &snapshot);
        if let Some(server) = &health.server {
            report.add_server(server, &entry.origin);
            report.add_faults(&health.faults);
            for warning in feature_globs::unmatched(server).await {
                report.add_warning(&format!("warning: {}", entry.origin.describe(id, warning)));
            }
        }
        if let Some(problem) = health.load_problem() {
            errors.push(format!("server {id}: {problem}"));
        }
    }
    check_lazy_tenants(&input, &snapshot, &mut report, &mut errors);
    report.add_main_file(&input, &snapshot);
    for warning in feature_globs::unmatched_at_top_level(&snapshot).await {
        report.add_main_warning(&input, &warning);
    }
    if let Some(warning) = memory_warning(&input.config.limits) {
        report.add_warning(&format!("warning: {warning}"));
    }
    if let Err(error) = tracing(&input, secrets) {
        errors.push(input.describe(&error));
    }
    // The rest depends on the machine that will serve, which is the one that has the secrets.
    if secrets == Secrets::Required {
        errors.extend(issuer_problems);
        match stored::check_database(&input, &snapshot.settings.directory).await {
            Ok(None) => {}
            Ok(Some(warning)) => report.add_main_warning(&input, &warning),
            Err(error) => errors.push(input.describe(&error)),
        }
        for check in [check_audit_folder, check_kubernetes, check_store, check_tls] {
            if let Err(error) = check(&input) {
                errors.push(input.describe(&error));
            }
        }
    }

    let server_count = counted(snapshot.servers.len(), "server");
    let error_count = counted(errors.len(), "error");
    say!("{}{server_count}, {error_count}", printable(&report.text));
    for error in &errors {
        eprintln!("error: {}", printable(error));
    }
    let has_failed = !errors.is_empty() || (arguments.strict && report.has_warnings);
    Ok(exit_code(!has_failed))
}

/// Those of the main file get a line each, and those in the database one line in all.
fn check_lazy_tenants(input: &Input, snapshot: &Snapshot, report: &mut Report, errors: &mut Vec<String>) {
    for (id, given) in &input.config.servers {
        let Some(name) = given.template.as_ref().filter(|_| snapshot.servers.is_lazy(id)) else { continue };
        let must_build = input.config.template(name).is_ok_and(|template| template.fixes_arguments());
        let entry = if must_build { snapshot.servers.get(id) } else { snapshot.servers.summary(id) };
        match entry.map(|entry| (&entry.server, &entry.problem)) {
            Some((Some(server), _)) => {
                report.text += &format!("{id}: {}, from the template {name}\n", counted(server.tool_count(), "tool"));
            }
            // The template's own problem is told once.
            Some((None, Some(problem))) if !errors.iter().any(|error| error.ends_with(&**problem)) => {
                errors.push(format!("server {id}: {problem}"));
            }
            _ => {}
        }
    }
    let mut stored_count = 0;
    for (id, entry) in snapshot.servers.iter().filter(|(id, _)| snapshot.servers.is_lazy(id)) {
        if let Origin::Stored(_) = entry.origin.home() {
            stored_count += 1;
            let is_new = |problem: &&str| !errors.first().is_some_and(|error| error.ends_with(problem));
            errors.extend(entry.problem.as_deref().filter(is_new).map(|problem| format!("server {id}: {problem}")));
        }
    }
    if stored_count > 0 {
        report.text +=
            &format!("{} in the database, of templates that share their tools\n", counted(stored_count, "tenant"));
    }
}

/// Looks only for the audit file's folder, because checking must not create the file.
fn check_audit_folder(input: &Input) -> Result<(), ConfigError> {
    let Some(WordOr::Other(AuditConfig { file: Some(file), .. })) = &input.config.audit else { return Ok(()) };
    if let Some(folder) = input.folder().join(file).parent()
        && !folder.is_dir()
    {
        return Err(ConfigError::new(format!("there is no folder {}", folder.display())).at("file").at("audit"));
    }
    Ok(())
}

fn check_kubernetes(input: &Input) -> Result<(), ConfigError> {
    if input.config.kubernetes.is_some() {
        kubernetes::check_build().at("kubernetes")?;
    }
    Ok(())
}

fn check_store(input: &Input) -> Result<(), ConfigError> {
    if let Some((url, authorities)) = redis_settings(input, Secrets::Required)? {
        Redis::check(url, authorities).at("store")?;
    }
    Ok(())
}

fn check_tls(input: &Input) -> Result<(), ConfigError> {
    if let Some(tls) = &input.config.tls {
        acceptor(tls, &input.folder()).at("tls")?;
    }
    Ok(())
}

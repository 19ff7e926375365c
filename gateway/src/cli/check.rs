//! `toolgate check`.

use std::sync::Arc;

use clap::Args;
use foldhash::HashSet;
use toolgate_core::settings::{At, ConfigError, Size, WordOr};

use super::inputs::{Inputs, Loaded};
use super::output::{CommandResult, counted, exit_code, printable, say};
use super::serve::{off_thread, redis_settings, tracing};
use super::{feature_globs, stored};
use crate::config::AuditConfig;
use crate::identity::connections::{Method, redirect_uri};
use crate::limits::memory_warning;
use crate::load::{Input, Secrets, kubernetes};
use crate::login::callback_url;
use crate::policy::View;
use crate::state::{Fault, Health, Origin, Server, Snapshot, Warning, definitions_size, sign_in_warnings};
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

/// A paragraph for each server. A spec or catalogue that several servers share is described only once.
#[derive(Default)]
struct Report {
    text: String,
    has_warnings: bool,
    /// The addresses of the diagnostics that have been printed.
    described_specs: HashSet<usize>,
    /// The addresses of the sources' warnings that have been printed.
    described_warnings: HashSet<usize>,
    described_catalogues: HashSet<u64>,
}

impl Report {
    fn add_server(&mut self, server: &Server, origin: &Origin) {
        let id = &server.profile.id;
        let tools = server.tool_count();
        let skipped = server.skipped().count();
        let bytes = definitions_size(server);
        let listing = if server.profile.search.is_some() {
            format!("{} of definitions behind search", Size(bytes))
        } else {
            format!("a listing of {}", Size(bytes))
        };
        self.text += &format!("{id}: {}, {skipped} skipped, {listing}\n", counted(tools, "tool"));

        self.add_sources(server);
        self.add_redaction(server);
        for warning in Warning::all_of(server) {
            let label = match warning {
                Warning::Source { text, .. } if !self.described_warnings.insert(text.as_ptr().addr()) => continue,
                Warning::Source { .. } => "warning",
                _ => "warning:",
            };
            self.add_warning(&format!("{label} {}", warning.describe(server, origin)));
        }
    }

    /// A problem of loading is reported as an error instead. The others have a warning or an error of their own.
    fn add_faults(&mut self, faults: &[Fault<'_>]) {
        for fault in faults.iter().filter(|fault| fault.load_problem().is_none()) {
            self.add_note(&format!("{}: {fault}", fault.status().as_str()));
        }
    }

    fn add_main_file(&mut self, input: &Input, snapshot: &Snapshot) {
        let redirect_uri = callback_url(&snapshot.settings);
        for (name, _) in input.config.issuers.iter().filter(|(_, issuer)| issuer.login.is_some()) {
            self.text += &format!("sign-in with {name}: register the redirect URI {redirect_uri}\n");
        }
        let mut warnings = sign_in_warnings::of_main_file(&input.config, snapshot);
        let mut seen = HashSet::default();
        let views = snapshot.loaded().flat_map(|server| &server.sources).map(|source| &source.view);
        let views: Vec<&View> = views.filter(|view| seen.insert(view.catalogue.id())).collect();
        warnings.extend(snapshot.settings.top_level_rules.warnings(&views));
        for warning in &warnings {
            self.add_main_warning(input, warning);
        }
    }

    /// This is not indented, because it is not about the server above it.
    fn add_main_warning(&mut self, input: &Input, warning: &ConfigError) {
        self.has_warnings = true;
        self.text += &format!("warning: {}\n", input.describe(warning));
    }

    fn add_sources(&mut self, server: &Server) {
        for source in &server.sources {
            let catalogue = &source.view.catalogue;
            let name = catalogue.source();
            if let Some(Method::OAuth(third_party)) =
                source.curation.connector.as_ref().map(|connector| &connector.method)
                && let Some(flow) = third_party.configured_flow()
            {
                let uri = redirect_uri(&server.profile.public_url, &flow.token.url);
                self.add_note(&format!("connections to {name}: register the redirect URI {uri}"));
            }
            if let Some(diagnostics) = source.diagnostics()
                && self.described_specs.insert(Arc::as_ptr(diagnostics).addr())
            {
                for reason in &diagnostics.skipped {
                    self.add_note(&format!("skipped in {name}: {reason}"));
                    // What an MCP upstream lists is not the configuration's to mend.
                    self.has_warnings |= source.handler.diagnostics().is_some();
                }
            }
            if self.described_catalogues.insert(catalogue.id()) {
                for (key, tools) in source.curation.unreached(catalogue) {
                    if !tools.is_empty() {
                        let tools = tools.join(", ");
                        self.add_note(&format!("the binding of `{key}` in {name} does not reach: {tools}"));
                    }
                }
            }
        }
    }

    fn add_redaction(&mut self, server: &Server) {
        let sources: Vec<&str> = server.sources.iter().map(|source| source.view.catalogue.source()).collect();
        for (position, rule) in server.profile.redaction.rules().enumerate() {
            self.add_note(&format!("redact[{position}] masks {rule}, in all that comes from {}", sources.join(", ")));
            if !rule.fields.is_empty() {
                self.add_note("  what is not JSON is withheld, as are prompts' text and a source's questions");
            }
        }
    }

    /// Adds a line that makes `--strict` fail.
    fn add_warning(&mut self, line: &str) {
        self.has_warnings = true;
        self.add_note(line);
    }

    fn add_note(&mut self, line: &str) {
        self.text += &format!("  {line}\n");
    }
}

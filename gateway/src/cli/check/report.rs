//! What `toolgate check` prints of the servers that load.

use std::sync::Arc;

use foldhash::HashSet;
use toolgate_core::settings::{ConfigError, Size};

use crate::cli::counted;
use crate::identity::connections::{Method, redirect_uri};
use crate::load::Input;
use crate::login::callback_url;
use crate::policy::View;
use crate::state::{Fault, Origin, Server, Snapshot, Warning, definitions_size, sign_in_warnings};

/// A paragraph for each server. A spec or catalogue that several servers share is described only once.
#[derive(Default)]
pub struct Report {
    pub text: String,
    pub has_warnings: bool,
    /// The addresses of the diagnostics that have been printed.
    described_specs: HashSet<usize>,
    /// The addresses of the sources' warnings that have been printed.
    described_warnings: HashSet<usize>,
    described_catalogues: HashSet<u64>,
}

impl Report {
    pub fn add_server(&mut self, server: &Server, origin: &Origin) {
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
    pub fn add_faults(&mut self, faults: &[Fault<'_>]) {
        for fault in faults.iter().filter(|fault| fault.load_problem().is_none()) {
            self.add_note(&format!("{}: {fault}", fault.status().as_str()));
        }
    }

    pub fn add_main_file(&mut self, input: &Input, snapshot: &Snapshot) {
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
    pub fn add_main_warning(&mut self, input: &Input, warning: &ConfigError) {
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
    pub fn add_warning(&mut self, line: &str) {
        self.has_warnings = true;
        self.add_note(line);
    }

    fn add_note(&mut self, line: &str) {
        self.text += &format!("  {line}\n");
    }
}

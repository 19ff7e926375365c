//! `toolgate check`.

use foldhash::{HashMap, HashSet};
use toolgate_core::settings::{At, ConfigError, Size, WordOr};
use toolgate_core::tool::OutputForm;

use super::inputs::{Inputs, Loaded};
use super::{CommandResult, counted, exit_code, printable, say};
use crate::cli::serve::{off_thread, redis_settings, tracing};
use crate::config::AuditConfig;
use crate::load::Input;
use crate::state::{Origin, Server};
use crate::store::Redis;

/// Models choose worse well before this, and some model APIs take no more.
const MOST_TOOLS: usize = 128;
/// About 25,000 tokens.
const MOST_BYTES: usize = 100 * 1024;

pub async fn run(inputs: Inputs, needs_secrets: bool, is_strict: bool) -> CommandResult {
    let loaded = inputs.load(None, needs_secrets).await?;
    let (mut report, mut errors) = (Report::default(), Vec::from_iter(loaded.turned_away()));
    let Loaded { input, loader, snapshot } = loaded;
    for (id, entry) in loader.ids().filter_map(|id| snapshot.servers.get_key_value(id)) {
        entry.server.iter().for_each(|server| report.server(server, &entry.origin));
        errors.extend(entry.problem.as_deref().map(|problem| format!("server {id}: {problem}")));
    }
    errors.extend(tracing(&input, needs_secrets).err().map(|mistake| input.describe(&mistake)));
    if needs_secrets {
        errors.extend(off_thread(move || Ok(loader.issuer_problems())).await?);
        errors.extend(audit_folder_problem(&input));
        let unwatched = input
            .config
            .kubernetes
            .as_ref()
            .and_then(|_| crate::load::kubernetes::check_build().at("kubernetes").err());
        errors.extend(unwatched.map(|mistake| input.describe(&mistake)));
        let redis = redis_settings(&input, true)
            .and_then(|it| it.map_or(Ok(()), |(url, authorities)| Redis::check(url, authorities).at("store")));
        errors.extend(redis.err().map(|mistake| input.describe(&mistake)));
        let tls =
            input.config.tls.as_ref().and_then(|tls| crate::transport::http::acceptor(tls, &input.folder()).err());
        errors.extend(tls.map(|why| input.describe(&ConfigError::new(why).at("tls"))));
    }
    say!(
        "{}{}, {}",
        printable(&report.text),
        counted(snapshot.servers.len(), "server"),
        counted(errors.len(), "error")
    );
    errors.iter().for_each(|error| eprintln!("error: {}", printable(error)));
    Ok(exit_code(errors.is_empty() && !(is_strict && report.has_warnings)))
}

/// Checking must not create the file.
fn audit_folder_problem(input: &Input) -> Option<String> {
    let Some(WordOr::Other(AuditConfig { file: Some(file), .. })) = &input.config.audit else { return None };
    let folder = input.folder().join(file).parent().filter(|folder| !folder.is_dir())?.display().to_string();
    Some(input.describe(&ConfigError::new(format!("there is no folder {folder}")).at("file").at("audit")))
}

/// What tenants share is worked out, and spelt out, once.
#[derive(Default)]
struct Report {
    text: String,
    has_warnings: bool,
    sizes: HashMap<u64, usize>,
    described_specs: HashSet<usize>,
    described_catalogues: HashSet<u64>,
}

impl Report {
    fn server(&mut self, server: &Server, origin: &Origin) {
        let (id, tools) = (&server.profile.id, server.tool_count());
        let catalogues = server.sources.iter().map(|source| &source.view.catalogue);
        let size = |it: &std::sync::Arc<crate::catalogue::Catalogue>| {
            *self.sizes.entry(it.id()).or_insert_with(|| it.definitions_size(OutputForm::Any))
        };
        let bytes: usize = catalogues.map(size).sum();
        let listing = match server.profile.search {
            Some(_) => format!("{} of definitions behind search", Size(bytes)),
            None => format!("a listing of {}", Size(bytes)),
        };
        let mut lines =
            vec![format!("{id}: {}, {} skipped, {listing}", counted(tools, "tool"), server.skipped().count())];
        for source in &server.sources {
            let (catalogue, name) = (&source.view.catalogue, source.view.catalogue.source());
            if let Some(spec) = source
                .supply
                .handler
                .diagnostics()
                .filter(|spec| self.described_specs.insert(std::sync::Arc::as_ptr(spec).addr()))
            {
                self.has_warnings |= !spec.skipped.is_empty() || !spec.warnings.is_empty();
                lines.extend(spec.skipped.iter().map(|why| format!("skipped in {name}: {why}")));
                lines.extend(spec.warnings.iter().map(|warning| format!("warning in {name}: {warning}")));
            }
            if self.described_catalogues.insert(catalogue.id()) {
                let unreached = source.supply.curation.unreached(catalogue).filter(|(_, tools)| !tools.is_empty());
                lines.extend(unreached.map(|(key, tools)| {
                    format!("the binding of `{key}` in {name} does not reach: {}", tools.join(", "))
                }));
            }
        }
        lines
            .extend(server.warnings.iter().map(|warning| format!("warning: {}", origin.describe(id, warning.clone()))));
        let is_too_big = (tools > MOST_TOOLS || bytes > MOST_BYTES) && server.profile.search.is_none();
        if is_too_big {
            lines.push(format!(
                "warning: this is too big for a model to choose from well (over {MOST_TOOLS} tools or {}); \
                 narrow it with `include` or with rules, or set `listing: search`",
                Size(MOST_BYTES)
            ));
        }
        self.has_warnings |= is_too_big || !server.warnings.is_empty();
        self.text += &(lines.join("\n  ") + "\n");
    }
}

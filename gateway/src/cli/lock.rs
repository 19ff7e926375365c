//! `toolgate lock` and `toolgate diff`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use foldhash::HashMap;
use serde_json::json;
use toolgate_core::settings::Size;
use toolgate_core::tool::HttpEndpoint;
use toolgate_core::{Tool, ToolSet};

use super::caller::Identity;
use super::inputs::{Inputs, Loaded};
use super::test::{Suite, admit};
use super::{CommandResult, counted, exit_code, printable, say};
use crate::catalogue::lock::{Difference, LockFile, LockedSource, Record, Tools, compare, listing_size};
use crate::catalogue::{Catalogue, Choice, Curation};
use crate::state::Server;

type Sources = BTreeMap<String, LockedSource>;

#[derive(Args)]
pub struct LockArguments {
    #[command(flatten)]
    pub inputs: Inputs,
    /// The lock file. The default is the configuration's `lock`, or else toolgate.lock beside it.
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// For MCP upstreams that list their tools only to a caller. Without one, they stay as they are locked.
    #[command(flatten)]
    identity: Identity,
}

impl LockArguments {
    /// The file's path, the file if there is one, and what it would now be.
    async fn survey(mut self) -> Result<(PathBuf, Option<LockFile>, LockFile, Loaded), String> {
        self.inputs.ignores_lock = true;
        let has_resources = self.inputs.has_resources();
        let loaded = self.inputs.load(None, false).await?;
        if loaded.input.config.kubernetes.is_some() && !has_resources {
            eprintln!("note: McpServer resources are left out; give them with --resources");
        }
        loaded.turned_away().for_each(|why| eprintln!("note: left out {}", printable(&why)));
        let usual = || loaded.input.folder().join(loaded.input.config.lock.clone().unwrap_or("toolgate.lock".into()));
        let path = self.lock.unwrap_or_else(usual);
        let before = path.exists().then(|| LockFile::read(&path)).transpose()?;
        let (mut now, mut shared, mut records) = (LockFile::default(), HashMap::default(), HashMap::default());
        for (id, entry) in &loaded.snapshot.servers {
            // A source that is down would otherwise look as if it had lost its tools.
            match (&entry.problem, entry.origin.namespace()) {
                (None, _) => {}
                (Some(problem), None) => return Err(format!("server {id}: {problem}")),
                // One tenant's resource must not keep the operator from locking the others.
                (Some(problem), Some(_)) => {
                    eprintln!("note: {id} does not load, and stays as it is locked. {}", printable(problem));
                    now.0.extend(before.as_ref().and_then(|file| Some((id.to_string(), file.0.get(&**id)?.clone()))));
                    continue;
                }
            }
            let (mut server, _) = loaded.server(Some(id))?;
            if self.identity.is_given()
                && server
                    .changing()
                    .any(|(_, relay)| relay.tool_listing() == toolgate_core::handler::ToolListing::PerCaller)
            {
                // One token is seldom good for every server.
                match self.identity.caller(&server).await {
                    Ok(caller) => server = Loaded::for_caller(&server, caller.as_ref()).await?,
                    Err(why) => eprintln!("note: {id} refuses this caller. {}", printable(&why)),
                }
            }
            for source in &server.sources {
                let (catalogue, name) = (&source.view.catalogue, source.view.catalogue.source());
                let entry = |(position, tool): (usize, &crate::catalogue::CuratedTool)| {
                    let record = records
                        .entry((catalogue.tool_set().id(), position))
                        .or_insert_with(|| Arc::new(Record::of(tool)));
                    (catalogue.stem(position).to_owned(), record.clone())
                };
                let tools = || Arc::new(catalogue.served().map(entry).collect::<Tools>());
                let tools = match source.supply.tools {
                    Some(_) => shared.entry(catalogue.content()).or_insert_with(tools).clone(),
                    None => {
                        eprintln!("note: {id}/{name} lists its tools only to a caller; give --token to include them");
                        before
                            .as_ref()
                            .and_then(|file| Some(file.0.get(&**id)?.get(name)?.tools.clone()))
                            .unwrap_or_default()
                    }
                };
                now.0
                    .entry(id.to_string())
                    .or_default()
                    .insert(name.to_owned(), LockedSource { prefix: catalogue.prefix().to_owned(), tools });
            }
        }
        Ok((path, before, now, loaded))
    }
}

pub async fn lock(arguments: LockArguments) -> CommandResult {
    let (path, _, now, _) = arguments.survey().await?;
    now.write(&path)?;
    let tools = now.sources().map(|(.., source)| source.tools.len()).sum();
    say!("{}: {} of {}", path.display(), counted(tools, "tool"), counted(now.0.len(), "server"));
    Ok(ExitCode::SUCCESS)
}

pub async fn diff(arguments: LockArguments, tests: Option<PathBuf>) -> CommandResult {
    let suite = tests.map(|path| Suite::read(&path)).transpose()?.map(|(suite, _)| suite);
    let (path, before, now, loaded) = arguments.survey().await?;
    let before = before.ok_or_else(|| format!("there is no {}; write it with `toolgate lock`", path.display()))?;
    let (mut report, none) = (Report::default(), Sources::new());
    let mut differing = 0;
    for id in before.0.keys().chain(now.0.keys()).collect::<BTreeSet<_>>() {
        let (old, new) = (before.0.get(id).unwrap_or(&none), now.0.get(id).unwrap_or(&none));
        let mut lines = report.server(id, old, new);
        if lines.is_empty() {
            continue;
        }
        differing += 1;
        if let (Some(suite), Ok((server, _))) = (&suite, loaded.server(Some(id))) {
            lines.extend(report.access(&server, suite, [old, new]));
        }
        let status = if old.is_empty() {
            " (new)"
        } else if new.is_empty() {
            " (removed)"
        } else {
            ""
        };
        say!("{id}{status}\n  {}", printable(&lines.join("\n")).replace('\n', "\n  "));
    }
    say!(
        "{} from {}",
        if differing == 0 { "No difference".to_owned() } else { format!("{} different", counted(differing, "server")) },
        path.display()
    );
    Ok(exit_code(differing == 0))
}

/// What tenants share is compared, and spelt out, once.
#[derive(Default)]
struct Report {
    /// By the addresses of the tools before and after, each with the source that it was first shown for.
    differences: HashMap<[usize; 2], (Difference, String)>,
    sizes: HashMap<usize, usize>,
    rebuilt: HashMap<usize, Arc<ToolSet>>,
    no_tools: LockedSource,
}

fn address(tools: &Arc<Tools>) -> usize {
    Arc::as_ptr(tools).addr()
}

impl Report {
    fn server(&mut self, id: &str, before: &Sources, after: &Sources) -> Vec<String> {
        let mut lines = Vec::new();
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let ([old, new], place) =
                ([before, after].map(|it| it.get(name).unwrap_or(&self.no_tools)), format!("{id}/{name}"));
            let compared = || (compare(&old.tools, &new.tools), place.clone());
            let (difference, first_place) =
                self.differences.entry([address(&old.tools), address(&new.tools)]).or_insert_with(compared);
            if old.prefix != new.prefix && !old.tools.is_empty() && !new.tools.is_empty() {
                lines.push(format!("~ the prefix of {name} is {:?}, and was {:?}", new.prefix, old.prefix));
            }
            if *first_place != place {
                lines.extend((!difference.is_empty()).then(|| format!("~ {name} has changed as {first_place} has")));
                continue;
            }
            let endpoint = |tool: &String| {
                new.tools[tool].tree()["endpoint"].as_str().map(|it| format!(" ({it})")).unwrap_or_default()
            };
            lines.extend(difference.added.iter().map(|tool| format!("+ {}{tool}{}", new.prefix, endpoint(tool))));
            lines.extend(difference.removed.iter().map(|tool| format!("- {}{tool}", old.prefix)));
            let change = |(tool, details): &(String, Vec<String>)| {
                format!("~ {}{tool}\n{}", new.prefix, details.join("\n")).replace('\n', "\n    ")
            };
            lines.extend(difference.changed.iter().map(change));
        }
        if !lines.is_empty() {
            let mut size = |source: &LockedSource| {
                let tools = self.sizes.entry(address(&source.tools)).or_insert_with(|| listing_size(&source.tools));
                *tools + source.prefix.len() * source.tools.len()
            };
            let [old, new]: [usize; 2] = [before, after].map(|sources| sources.values().map(&mut size).sum());
            let growth = new as i64 - old as i64;
            lines.push(format!("the listing goes from {} to {} ({growth:+} bytes)", Size(old), Size(new)));
        }
        lines
    }

    /// Who gains or loses a tool, with today's rules on both sides.
    fn access(&mut self, server: &Server, suite: &Suite, sides: [&Sources; 2]) -> Vec<String> {
        let policy = &server.profile.policy;
        let views = sides.map(|sources| {
            let view = |(name, source): (&String, &LockedSource)| {
                let tools =
                    self.rebuilt.entry(address(&source.tools)).or_insert_with(|| Arc::new(rebuild(&source.tools)));
                let choice = Choice { source: name.clone(), prefix: source.prefix.clone(), ..Choice::default() };
                let needs_spec_scopes =
                    server.sources.iter().any(|it| it.supply.choice.source == *name && it.supply.needs_spec_scopes);
                Some(policy.view(Catalogue::new(tools, &Curation::default(), &choice).ok()?, needs_spec_scopes, true))
            };
            sources.iter().filter_map(view).collect::<Vec<_>>()
        });
        let mut lines = Vec::new();
        for (name, caller) in
            suite.callers.iter().filter_map(|(name, claims)| Some((name, admit(server, claims).ok()?)))
        {
            let [old, new]: [BTreeSet<String>; 2] = views.each_ref().map(|views| {
                views
                    .iter()
                    .flat_map(|view| {
                        policy.visible(view, caller.as_deref()).into_ones().map(|it| view.catalogue.name(it))
                    })
                    .collect()
            });
            for (verb, tools) in [("gains", new.difference(&old)), ("loses", old.difference(&new))] {
                let tools: Vec<&str> = tools.map(String::as_str).collect();
                lines.extend((!tools.is_empty()).then(|| format!("{name} {verb}: {}", tools.join(", "))));
            }
        }
        lines
    }
}

/// Locked tools, with as much as rules look at.
fn rebuild(tools: &Tools) -> ToolSet {
    let tool = |(name, record): (&String, &Arc<Record>)| {
        let (mut tool, record) = (Tool::new(name, "", &json!({})), record.tree());
        let endpoint = record["endpoint"].as_str().and_then(|text| text.split_once(' '));
        tool.endpoint = endpoint
            .and_then(|(method, path)| Some(HttpEndpoint { method: method.parse().ok()?, path: path.to_owned() }));
        tool.tags = serde_json::from_value(record["tags"].clone()).unwrap_or_default();
        tool.security = serde_json::from_value(record["scopes"].clone()).unwrap_or_default();
        tool
    };
    ToolSet::new(tools.iter().map(tool).collect())
}

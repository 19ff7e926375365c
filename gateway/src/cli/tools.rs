//! `toolgate tools`.

use std::process::ExitCode;

use clap::Args;
use toolgate_core::json::excerpt;
use toolgate_core::tool::OutputForm;

use super::caller::Identity;
use super::inputs::{Loaded, ServerChoice};
use super::{CommandResult, printable, say, stored};
use crate::load::Secrets;
use crate::state::Viewer;

#[derive(Args)]
pub struct ToolsCommand {
    #[command(flatten)]
    pub target: ServerChoice,
    #[command(flatten)]
    identity: Identity,
    /// Print the definitions as `tools/list` gives them.
    #[arg(long)]
    json: bool,
}

pub async fn run(ToolsCommand { target, identity, json: as_json }: ToolsCommand) -> CommandResult {
    let loaded = target.inputs.load(target.server.clone(), Secrets::Optional).await?;
    let (server, _) = loaded.server_to_use(target.server.as_deref())?;
    stored::read_if_present(&loaded, &identity.credentials_for(&server)?).await?;
    let caller = if identity.is_given() { identity.caller(&server).await? } else { None };
    let viewer = if identity.is_given() { Viewer::Caller(caller.as_deref()) } else { Viewer::Operator };
    let server = Loaded::for_caller(&server, caller.as_ref()).await?;
    let mut definitions = Vec::new();
    for source in &server.sources {
        let catalogue = &source.view.catalogue;
        let shown = server.shown(&source.view, viewer);
        for (position, tool) in catalogue.served().filter(|(position, _)| shown.contains(*position)) {
            if as_json {
                definitions.push(catalogue.definitions([position].into_iter(), OutputForm::Any));
            } else {
                let endpoint = tool.endpoint.as_ref().map(ToString::to_string).unwrap_or_default();
                let line = format!("{}\t{endpoint}\t{}", catalogue.name(position), excerpt(tool.summary(), 100));
                say!("{}", printable(&line));
            }
        }
    }
    if as_json {
        say!("{{\"tools\": [\n{}\n]}}", definitions.join(",\n"));
    }
    Ok(ExitCode::SUCCESS)
}

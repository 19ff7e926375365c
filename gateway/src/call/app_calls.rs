//! An app knows its server's tools by their original names, whatever names they are served under.

use super::context::CallContext;
use crate::state::Server;

/// The served name of the tool that an app means by `name`. `None` if `name` is served itself, if several sources with
/// apps have such a tool, or if the caller does not see it.
pub async fn served_name_for_app(context: &CallContext, name: &str) -> Option<String> {
    if context.server.changing_sources().next().is_none() || context.server.find(name).is_some() {
        return None;
    }
    // Boxed, so that a plain call's future stays small.
    Box::pin(async {
        let listed = context.server_as_listed().await;
        if listed.find(name).is_some() {
            return None;
        }
        only_match(&listed, name)?;
        // Another source may have come to serve this very name.
        let server = context.server_for_tool(name).await;
        let served = only_match(&server, name).filter(|_| server.find(name).is_none())?;
        server.check_visible(server.find(&served)?.1, context.caller()).ok()?;
        Some(served)
    })
    .await
}

fn only_match(server: &Server, original: &str) -> Option<String> {
    let mut matches = server.sources.iter().filter(|source| source.has_apps()).filter_map(|source| {
        let catalogue = &source.view.catalogue;
        let (position, _) = catalogue.served().find(|(_, tool)| tool.id == original && tool.is_for_apps())?;
        Some(catalogue.name(position))
    });
    matches.next().filter(|_| matches.next().is_none())
}

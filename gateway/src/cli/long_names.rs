//! Warning of names that a client's prefix takes past what model APIs accept.

use toolgate_core::tool::MAX_NAME_LENGTH;

use super::output::counted;
use crate::catalogue::check_max_name_length;
use crate::state::Server;

/// Claude Code calls a tool `mcp__<server>__<tool>`. The user chooses `<server>`, and most often takes the id.
pub fn warning(server: &Server) -> Option<String> {
    let client_prefix = format!("mcp__{}__", server.profile.id);
    let room = MAX_NAME_LENGTH.saturating_sub(client_prefix.len());
    let mut names = Vec::new();
    // An operator who has set a limit knows their clients.
    for source in server.sources.iter().filter(|source| source.choice.max_name_length.is_none()) {
        let listed = match &server.profile.search {
            None => source.view.selected(None),
            Some(search) => source.view.selected(Some(search.pinned?)),
        };
        names.extend(listed.ones().map(|position| source.view.catalogue.name(position)));
    }
    names.retain(|name| name.len() > room);
    let longest = names.iter().max_by_key(|name| name.len())?;
    let advice = if check_max_name_length(Some(room)).is_ok() {
        format!("set `max_name_length: {room}`, or {MAX_NAME_LENGTH} to keep the names")
    } else {
        "give the server a shorter name in the client, and set `max_name_length` to fit".to_owned()
    };
    Some(format!(
        "a client that puts `{client_prefix}` first takes {} past {MAX_NAME_LENGTH} characters, \
         which some model APIs refuse; the longest is `{longest}`; {advice}",
        counted(names.len(), "name")
    ))
}

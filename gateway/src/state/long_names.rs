//! Warning of names that a client's prefix takes past what model APIs accept.

use toolgate_core::tool::MAX_NAME_LENGTH;

use super::server::Server;
use crate::catalogue::{Catalogue, check_max_name_length};

/// Claude Code calls a tool `mcp__<server>__<tool>`. The user chooses `<server>`, and most often takes the id.
fn room(server: &Server) -> usize {
    MAX_NAME_LENGTH.saturating_sub("mcp____".len() + server.profile.id.len())
}

/// The listed tools whose names are too long, each as its position in a catalogue.
fn too_long(server: &Server) -> impl Iterator<Item = (&Catalogue, usize)> {
    let room = room(server);
    // An operator who has set a limit knows their clients.
    let sources = server.sources.iter().filter(|source| source.choice.max_name_length.is_none());
    sources.filter(move |source| source.view.catalogue.longest_name() > room).flat_map(move |source| {
        let listed = match &server.profile.search {
            None => Some(source.view.selected(None)),
            Some(search) => search.pinned.map(|pinned| source.view.selected(Some(pinned))),
        };
        let catalogue = &*source.view.catalogue;
        let positions = listed.into_iter().flat_map(|listed| listed.ones());
        positions.filter(move |position| catalogue.name_length(*position) > room).map(move |it| (catalogue, it))
    })
}

pub(super) fn has_any(server: &Server) -> bool {
    too_long(server).next().is_some()
}

pub(super) fn describe(server: &Server) -> String {
    let (id, room) = (&server.profile.id, room(server));
    let names: Vec<String> = too_long(server).map(|(catalogue, position)| catalogue.name(position)).collect();
    let longest = names.iter().max_by_key(|name| name.len()).map_or("", String::as_str);
    let advice = if check_max_name_length(Some(room)).is_ok() {
        format!("set `max_name_length: {room}`, or {MAX_NAME_LENGTH} to keep the names")
    } else {
        "give the server a shorter name in the client, and set `max_name_length` to fit".to_owned()
    };
    let (count, noun) = (names.len(), if names.len() == 1 { "name" } else { "names" });
    format!(
        "a client that puts `mcp__{id}__` first takes {count} {noun} past {MAX_NAME_LENGTH} characters, \
         which some model APIs refuse; the longest is `{longest}`; {advice}"
    )
}

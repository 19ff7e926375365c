//! What a server in search mode is about, as far as one caller may see.

use toolgate_core::Caller;
use toolgate_core::json::is_invisible;

use crate::state::Server;

const MAX_BYTES: usize = 900;
const MAX_BYTES_PER_SOURCE: usize = 600;
const MIN_BYTES_PER_SOURCE: usize = 60;

/// A sentence for each source of which the caller sees a tool. It has nothing that JSON would have to escape.
pub(super) fn overview(server: &Server, caller: Option<&Caller>) -> String {
    let shown = server.sources.iter().map(|source| (source, server.visible_to_model(source, caller)));
    let shown: Vec<_> = shown.filter(|(_, tools)| !tools.is_clear()).collect();
    let share = (MAX_BYTES / shown.len().max(1)).clamp(MIN_BYTES_PER_SOURCE, MAX_BYTES_PER_SOURCE);
    let mut text = String::new();
    for (source, tools) in shown {
        let mut sentence = source.title().map_or(" Tools".to_owned(), |title| format!(" {title}"));
        let mut separator = ": ";
        for topic in source.view.catalogue.tool_set().topics().among(&tools) {
            if sentence.len() + topic.len() + ", , and more.".len() > share {
                sentence += if separator == ", " { ", and more" } else { "" };
                break;
            }
            sentence.extend([separator, topic]);
            separator = ", ";
        }
        if text.len() + sentence.len() > MAX_BYTES {
            text += " And more.";
            break;
        }
        text.extend([&sentence, "."]);
    }
    text.replace(|character: char| character.is_control() || is_invisible(character) || "\"\\".contains(character), " ")
}

//! What a model is handed: notes, images, files and refusals.

mod agents;
mod media;
mod notes;
mod redaction;
mod refusals;

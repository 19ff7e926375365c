//! The inverted index of a source's tools.

use fixedbitset::FixedBitSet;
use tantivy::directory::RamDirectory;
use tantivy::query::{EnableScoring, Query as _, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{ReloadPolicy, Searcher, TantivyDocument, Term};
use toolgate_core::Tool;
use toolgate_core::json::excerpt;

use super::words::{self, Analyzer};

const MAX_SUMMARY_BYTES: usize = 160;
/// Later paragraphs are mostly about permissions and caveats, which many tools have in common.
const MAX_DESCRIPTION_BYTES: usize = 500;
const WRITER_MEMORY_BYTES: usize = 1 << 20;
const MIN_ABBREVIATION_BYTES: usize = 3;
/// Longer words are looked for only until this many related words are found.
const MAX_COMPLETIONS: usize = 4;

/// Each tool is one document, whose number is the tool's position.
pub struct SearchIndex {
    searcher: Searcher,
    pub(super) fields: IndexFields,
    /// The positions of the tools that only read.
    pub(super) read_only: FixedBitSet,
}

pub(super) struct IndexFields {
    /// The name and the summary.
    pub title: Field,
    /// The description, the path, the arguments and the tags.
    pub text: Field,
    /// The initials of the terms in the summary.
    pub initials: Field,
}

impl SearchIndex {
    pub fn build<'a>(tools: impl Iterator<Item = &'a Tool>) -> tantivy::Result<Self> {
        let indexing =
            TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
        let options = TextOptions::default().set_indexing_options(indexing);
        let mut schema = Schema::builder();
        let fields = IndexFields {
            title: schema.add_text_field("title", options.clone()),
            text: schema.add_text_field("text", options.clone()),
            initials: schema.add_text_field("initials", options),
        };
        let mut writer = tantivy::Index::builder()
            .schema(schema.build())
            .single_segment_index_writer(RamDirectory::create(), WRITER_MEMORY_BYTES)?;
        let mut analyzer = Analyzer::new();
        let mut read_only = FixedBitSet::new();
        for (position, tool) in tools.enumerate() {
            if tool.is_read_only() {
                read_only.grow_and_insert(position);
            }
            writer.add_document(document(tool, &fields, &mut analyzer))?;
        }
        let reader = writer.finalize()?.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { searcher: reader.searcher(), fields, read_only })
    }

    /// Calls `found` with the position and the score of each tool that has `stem` in `field`.
    pub(super) fn for_each_match(&self, field: Field, stem: &str, mut found: impl FnMut(usize, f32)) {
        let [segment] = self.searcher.segment_readers() else { return };
        let query = TermQuery::new(Term::from_field_text(field, stem), IndexRecordOption::WithFreqs);
        // Errors are ignored, because an index in memory has nothing that could fail to be read.
        if let Ok(scorer) = query.weight(EnableScoring::enabled_from_searcher(&self.searcher)) {
            let _ = scorer.for_each(segment, &mut |document, score| found(document as usize, score));
        }
    }

    /// The words of the tools' titles that `stem` begins with, and those that begin with it.
    pub(super) fn related_by_prefix(&self, stem: &str) -> Vec<String> {
        let mut related = Vec::new();
        if stem.len() < MIN_ABBREVIATION_BYTES || !stem.is_ascii() {
            return related;
        }
        let Some(segment) = self.searcher.segment_readers().first() else { return related };
        let Ok(titles) = segment.inverted_index(self.fields.title) else { return related };
        for end in MIN_ABBREVIATION_BYTES..stem.len() - 1 {
            let shorter = &stem[..end];
            if let Ok(Some(_)) = titles.terms().get(shorter) {
                related.push(shorter.to_owned());
            }
        }
        // `~` sorts after every ASCII letter and digit.
        if let Ok(mut longer) = titles.terms().range().gt(stem).lt(format!("{stem}~")).into_stream() {
            while related.len() < MAX_COMPLETIONS && longer.advance() {
                related.push(String::from_utf8_lossy(longer.key()).into_owned());
            }
        }
        related
    }
}

fn document(tool: &Tool, fields: &IndexFields, analyzer: &mut Analyzer) -> TantivyDocument {
    let summary = excerpt(tool.summary(), MAX_SUMMARY_BYTES);
    let mut document = TantivyDocument::new();
    document.add_text(fields.title, analyzer.stems(&format!("{} {summary}", tool.name)).join(" "));
    document.add_text(fields.text, analyzer.stems(&text_about(tool)).join(" "));
    document.add_text(fields.initials, words::initials(&summary).join(" "));
    document
}

fn text_about(tool: &Tool) -> String {
    let description = excerpt(&tool.description, MAX_DESCRIPTION_BYTES);
    // The targets of links are not words.
    let mut parts: Vec<&str> = description.split([' ', '(', ')', '\n']).filter(|word| !word.contains("://")).collect();
    if let Some(endpoint) = &tool.endpoint {
        parts.extend(endpoint.path.split('/').filter(|segment| !segment.starts_with('{')));
    }
    parts.extend(tool.parameters.iter().map(|parameter| parameter.argument.as_str()));
    parts.extend(tool.tags.iter().map(String::as_str));
    parts.join(" ")
}

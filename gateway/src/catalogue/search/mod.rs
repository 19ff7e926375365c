//! Finding tools by what a model says that it wants to do. Ranking is tantivy's BM25.

mod words;

use std::sync::LazyLock;

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use tantivy::directory::RamDirectory;
use tantivy::query::{EnableScoring, Query as _, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{ReloadPolicy, Searcher, TantivyDocument, Term};
use toolgate_core::Tool;
use toolgate_core::json::excerpt;
use words::{COMMON_SYNONYMS, Words};

/// What names a tool counts for more than what is said about it.
const TITLE_WEIGHT: f32 = 1.0;
const TEXT_WEIGHT: f32 = 0.35;
const SYNONYM_WEIGHT: f32 = 0.6;
/// For a word that is the beginning of another, as `config` is of `configuration`.
const ABBREVIATION_WEIGHT: f32 = 0.6;
/// A question is more likely answered by a tool that reads.
const READ_WEIGHT: f32 = 1.3;
/// Later paragraphs are mostly about permissions and caveats, which many tools have in common.
const DESCRIPTION_BYTES: usize = 500;
const MOST_QUERY_WORDS: usize = 32;
const MOST_COMPLETIONS: usize = 4;

/// Groups of phrases that mean the same, as stems.
#[derive(Default)]
pub struct Synonyms(Vec<Vec<Vec<String>>>);

static COMMON: LazyLock<Synonyms> =
    LazyLock::new(|| Synonyms::of_groups(COMMON_SYNONYMS.iter().map(|group| group.split(',').collect())));

impl Synonyms {
    /// Each phrase, with the phrases that mean the same.
    pub fn new(groups: &IndexMap<String, Vec<String>>) -> Self {
        Self::of_groups(
            groups.iter().map(|(phrase, others)| [phrase].into_iter().chain(others).map(String::as_str).collect()),
        )
    }

    fn of_groups<'a>(groups: impl Iterator<Item = Vec<&'a str>>) -> Self {
        let mut words = Words::new();
        Self(
            groups
                .map(|group| group.into_iter().map(|phrase| words.stems(phrase)).filter(|it| !it.is_empty()).collect())
                .collect(),
        )
    }

    /// The other phrases for one that `stems` begins with.
    fn of<'a>(&'a self, stems: &'a [String]) -> impl Iterator<Item = &'a Vec<String>> {
        let is_said = |phrase: &Vec<String>| stems.starts_with(phrase);
        self.0.iter().filter(move |group| group.iter().any(is_said)).flatten().filter(move |phrase| !is_said(phrase))
    }
}

pub struct Index {
    searcher: Searcher,
    title: Field,
    text: Field,
    initials: Field,
    reads: FixedBitSet,
}

impl Index {
    /// A tool's position is its document's number.
    pub(crate) fn build<'a>(tools: impl Iterator<Item = &'a Tool>) -> tantivy::Result<Self> {
        let indexing =
            TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
        let (mut schema, options) = (Schema::builder(), TextOptions::default().set_indexing_options(indexing));
        let [title, text, initials] =
            ["title", "text", "initials"].map(|name| schema.add_text_field(name, options.clone()));
        let builder = tantivy::Index::builder().schema(schema.build());
        let (mut writer, mut words) =
            (builder.single_segment_index_writer(RamDirectory::create(), 1 << 20)?, Words::new());
        let mut reads = FixedBitSet::new();
        for (position, tool) in tools.enumerate() {
            reads.extend(tool.is_read_only().then_some(position));
            let summary = excerpt(tool.summary(), 160);
            let path =
                tool.endpoint.iter().flat_map(|endpoint| endpoint.path.split('/')).filter(|it| !it.starts_with('{'));
            let parameters = tool.parameters.iter().map(|parameter| parameter.argument.as_str());
            let description = excerpt(&tool.description, DESCRIPTION_BYTES);
            // Without the targets of links, which are not words.
            let prose = description.split([' ', '(', ')', '\n']).filter(|word| !word.contains("://"));
            let about: Vec<&str> =
                prose.chain(path).chain(parameters).chain(tool.tags.iter().map(String::as_str)).collect();
            let mut document = TantivyDocument::new();
            document.add_text(title, words.stems(&format!("{} {summary}", tool.name)).join(" "));
            document.add_text(text, words.stems(&about.join(" ")).join(" "));
            document.add_text(initials, words::initials(&summary).join(" "));
            writer.add_document(document)?;
        }
        let searcher = writer.finalize()?.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher();
        Ok(Self { searcher, title, text, initials, reads })
    }

    /// The best `limit` of the tools at the positions `among`, best first, each with its score.
    pub fn search(&self, query: &str, synonyms: &Synonyms, among: &FixedBitSet, limit: usize) -> Vec<(usize, f32)> {
        let query = excerpt(query, 1024);
        let mut stems = Words::new().stems(&query);
        stems.truncate(MOST_QUERY_WORDS);
        let capitals = query.split(|it: char| !it.is_alphabetic()).map(|word| word.trim_end_matches('s'));
        let capitals: Vec<String> =
            capitals.filter(|it| it.chars().all(char::is_uppercase)).map(str::to_lowercase).collect();
        // "Remove the lock" is "unlock".
        let is_undoing = stems.iter().any(|stem| ["remov", "delet", "cancel", "stop", "undo"].contains(&stem.as_str()));
        let mut scores = Scores::new(among.len());
        for (position, stem) in stems.iter().enumerate().filter(|(position, stem)| !stems[..*position].contains(stem)) {
            // A word counts once, in whichever of its forms fits a tool best.
            let mut abbreviations = self.abbreviations(stem);
            abbreviations.extend(is_undoing.then(|| format!("un{stem}")));
            let own = synonyms.of(&stems[position..]).map(|phrase| (&phrase[..], 1.0));
            let common = COMMON.of(&stems[position..]).map(|phrase| (&phrase[..], SYNONYM_WEIGHT));
            let shortened = abbreviations.iter().map(|word| (std::slice::from_ref(word), ABBREVIATION_WEIGHT));
            for (phrase, weight) in
                [(std::slice::from_ref(stem), 1.0)].into_iter().chain(own).chain(common).chain(shortened)
            {
                for word in phrase {
                    self.add(self.title, word, weight * TITLE_WEIGHT / phrase.len() as f32, &mut scores);
                    self.add(self.text, word, weight * TEXT_WEIGHT / phrase.len() as f32, &mut scores);
                }
                scores.end_form();
            }
            if let Some(initials) = capitals.iter().find(|it| *it == stem.trim_end_matches('s')) {
                self.add(self.initials, initials, TITLE_WEIGHT, &mut scores);
                scores.end_form();
            }
            scores.end_word();
        }
        if words::is_question(&query) {
            scores
                .total
                .iter_mut()
                .enumerate()
                .filter(|(it, _)| self.reads.contains(*it))
                .for_each(|(_, score)| *score *= READ_WEIGHT);
        }
        let mut found: Vec<(usize, f32)> =
            among.ones().map(|position| (position, scores.total[position])).filter(|it| it.1 > 0.0).collect();
        let best_first = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if found.len() > limit {
            found.select_nth_unstable_by(limit, best_first);
            found.truncate(limit);
        }
        found.sort_unstable_by(best_first);
        found
    }

    fn add(&self, field: Field, word: &str, weight: f32, scores: &mut Scores) {
        let query = TermQuery::new(Term::from_field_text(field, word), IndexRecordOption::WithFreqs);
        // An index in memory has nothing that could fail to be read.
        if let (Ok(scorer), [segment]) =
            (query.weight(EnableScoring::enabled_from_searcher(&self.searcher)), self.searcher.segment_readers())
        {
            let _ = scorer.for_each(segment, &mut |document, score| scores.add(document as usize, weight * score));
        }
    }

    /// The words of tools' titles that begin with `stem`, or that it begins with.
    fn abbreviations(&self, stem: &str) -> Vec<String> {
        let titles =
            self.searcher.segment_readers().first().and_then(|segment| segment.inverted_index(self.title).ok());
        let Some(titles) = titles.filter(|_| stem.len() >= 3 && stem.is_ascii()) else { return Vec::new() };
        let shorter = (3..stem.len().saturating_sub(1)).map(|end| &stem[..end]);
        let mut words: Vec<String> =
            shorter.filter(|word| matches!(titles.terms().get(word), Ok(Some(_)))).map(str::to_owned).collect();
        if let Ok(mut longer) = titles.terms().range().gt(stem).lt(format!("{stem}~")).into_stream() {
            while words.len() < MOST_COMPLETIONS && longer.advance() {
                words.push(String::from_utf8_lossy(longer.key()).into_owned());
            }
        }
        words
    }
}

/// For each tool: the sum over a query's words of the best that any form of the word scores.
struct Scores {
    total: Vec<f32>,
    word: Vec<f32>,
    form: Vec<f32>,
}

impl Scores {
    fn new(tools: usize) -> Self {
        Self { total: vec![0.0; tools], word: vec![0.0; tools], form: vec![0.0; tools] }
    }

    fn add(&mut self, tool: usize, score: f32) {
        self.form.get_mut(tool).into_iter().for_each(|form| *form += score);
    }

    fn end_form(&mut self) {
        self.word.iter_mut().zip(&mut self.form).for_each(|(word, form)| *word = word.max(std::mem::take(form)));
    }

    fn end_word(&mut self) {
        self.total.iter_mut().zip(&mut self.word).for_each(|(total, word)| *total += std::mem::take(word));
    }
}

//! The code blocks, links and headings of a Markdown page.

use std::{
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub struct Page {
    pub path: PathBuf,
    pub text: String,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

pub struct Block {
    /// The bytes of the page that it takes up, with its fences.
    pub range: Range<usize>,
    /// Empty for an indented block.
    pub language: String,
    pub code: String,
    pub marker: Option<Marker>,
}

/// What the text just above a block says about the block.
pub enum Marker {
    /// The reader is to save it as this file.
    File(String),
    /// It is quoted from this file of the repository.
    PartOf(String),
    NotRun,
}

impl Page {
    pub fn read(path: &Path) -> io::Result<Self> {
        let text = fs::read_to_string(path)?;
        let mut blocks = Vec::new();
        let mut links = Vec::new();
        let mut anchors = Vec::new();
        // The text since the latest heading or code block began.
        let mut content = String::new();
        let mut language = String::new();

        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => content.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    content.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(language) => language.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Text(piece) | Event::Code(piece) => content.push_str(&piece),
                Event::End(TagEnd::Heading(_)) => anchors.push(anchor(&content)),
                Event::End(TagEnd::CodeBlock) => {
                    let marker = text[..range.start].trim_end().lines().last().and_then(Marker::read);
                    blocks.push(Block { range, language: language.clone(), code: content.clone(), marker });
                }
                _ => {}
            }
        }
        Ok(Self { path: path.into(), text, blocks, links, anchors })
    }

    pub fn line_of(&self, block: &Block) -> usize {
        self.text[..block.range.start].matches('\n').count() + 1
    }
}

impl Marker {
    fn read(line: &str) -> Option<Self> {
        if let Some(comment) = line.strip_prefix("<!-- ").and_then(|rest| rest.strip_suffix(" -->")) {
            return match comment.split_once(": ")? {
                ("not run", _reason) => Some(Self::NotRun),
                ("part of", path) => Some(Self::PartOf(path.into())),
                _ => None,
            };
        }
        let (_, name) = line.strip_suffix("`:")?.rsplit_once('`')?;
        (name.contains('.') && !name.contains(' ')).then(|| Self::File(name.into()))
    }
}

/// The `#anchor` that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || matches!(letter, '-' | '_');
    heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()
}

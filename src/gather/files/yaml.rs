//! Builds documents from the YAML parser's events, with kubectl's rules for scalars, keys and merges.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::node::{Content, Node};
use super::{Unreadable, scalar};
use crate::api::config::Position;

pub const MAX_DEPTH: usize = 100;
/// How much a file's aliases may add to it, counting each value as 32 bytes and its text.
pub const MAX_ALIAS_EXPANSION: usize = 32 << 20;
const VALUE_WEIGHT: usize = 32;

/// The documents that are not empty.
pub fn documents(text: &str) -> Result<Vec<Rc<Node>>, Unreadable> {
    if !text.trim_start().starts_with('{') {
        return Builder::new(text, 0).documents();
    }
    // Like kubectl, try JSON first: several JSON objects in a row are not YAML.
    json_documents(text).or_else(|not_json| {
        Builder::new(text, 0).documents().map_err(|not_yaml| {
            if (not_yaml.0.line, not_yaml.0.column) > (not_json.0.line, not_json.0.column) {
                not_yaml
            } else {
                not_json
            }
        })
    })
}

fn json_documents(text: &str) -> Result<Vec<Rc<Node>>, Unreadable> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let (mut documents, mut start, mut lines_before) = (Vec::new(), 0, 0);
    while let Some(next) = stream.next() {
        if let Err(error) = next {
            let cause = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
            return Err((Position { line: error.line(), column: error.column().max(1) }, cause));
        }
        // JSON is YAML, once its tabs are spaces. None can be inside a string.
        let piece = text[start..stream.byte_offset()].replace('\t', " ");
        documents.extend(Builder::new(&piece, lines_before).documents()?);
        (start, lines_before) = (stream.byte_offset(), lines_before + piece.matches('\n').count());
    }
    Ok(documents)
}

/// A node, with the size and depth that it has once its aliases are expanded.
#[derive(Clone)]
struct Built {
    node: Rc<Node>,
    weight: usize,
    depth: usize,
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    anchors: HashMap<usize, Built>,
    expanded: usize,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, lines_before: usize) -> Self {
        Self { parser: Parser::new_from_str(text), lines_before, anchors: HashMap::new(), expanded: 0 }
    }

    fn documents(mut self) -> Result<Vec<Rc<Node>>, Unreadable> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(documents),
                (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => self.anchors.clear(),
                first => {
                    let document = self.node(first, 0)?.node;
                    documents.extend((!matches!(document.content, Content::Scalar(Value::Null))).then_some(document));
                }
            }
        }
    }

    fn position(&self, marker: &Marker) -> Position {
        Position { line: self.lines_before + marker.line(), column: marker.col() + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Position), Unreadable> {
        loop {
            match self
                .parser
                .next_event()
                .transpose()
                .map_err(|error: ScanError| (self.position(error.marker()), error.info()))?
            {
                None => return Ok((Event::StreamEnd, Position { line: self.lines_before + 1, column: 1 })),
                Some((Event::Comment(..), _)) => {}
                Some((event, span)) => return Ok((event, self.position(&span.start))),
            }
        }
    }

    fn node(&mut self, (event, start): (Event<'a>, Position), above: usize) -> Result<Built, Unreadable> {
        let too_deep = || (start, format!("this is nested more than {MAX_DEPTH} levels deep"));
        let (anchor, (content, weight, depth)) = match event {
            _ if above > MAX_DEPTH => return Err(too_deep()),
            Event::Alias(id) => {
                return self
                    .alias(id, start)
                    .and_then(|built| if above + built.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(built) });
            }
            Event::Scalar(text, style, anchor, tag) => {
                (anchor, (scalar_content(&text, style, tag.as_deref()).map_err(|cause| (start, cause))?, text.len(), 0))
            }
            Event::SequenceStart(_, anchor, _) => (anchor, self.list(above)?),
            Event::MappingStart(_, anchor, _) => (anchor, self.map(above)?),
            _ => return Err((start, "expected a value".into())),
        };
        let built = Built { node: Rc::new(Node { start, content }), weight: weight + VALUE_WEIGHT, depth };
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        Ok(built)
    }

    fn alias(&mut self, id: usize, at: Position) -> Result<Built, Unreadable> {
        let built =
            self.anchors.get(&id).ok_or((at, "this alias has no finished anchor in its document".to_owned()))?;
        self.expanded += built.weight;
        if self.expanded > MAX_ALIAS_EXPANSION {
            return Err((at, format!("aliases expand to more than {} MiB", MAX_ALIAS_EXPANSION >> 20)));
        }
        Ok(built.clone())
    }

    fn list(&mut self, above: usize) -> Result<(Content, usize, usize), Unreadable> {
        let (mut items, mut weight, mut depth) = (Vec::new(), 0, 0);
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => return Ok((Content::List(items), weight, depth + 1)),
                first => self.node(first, above + 1)?,
            };
            (weight, depth) = (weight + item.weight, depth.max(item.depth));
            items.push(item.node);
        }
    }

    /// Entries apply in order, merges too, and the last one wins.
    fn map(&mut self, above: usize) -> Result<(Content, usize, usize), Unreadable> {
        let (mut entries, mut weight, mut depth) = (BTreeMap::new(), 0, 0);
        loop {
            let first = self.next()?;
            let at = first.1;
            let is_merge = matches!(&first.0, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            if matches!(first.0, Event::MappingEnd) {
                return Ok((Content::Map(entries), weight, depth + 1));
            }
            let key = self.node(first, above + 1)?;
            let next = self.next()?;
            let value = self.node(next, above + 1)?;
            (weight, depth) = (weight + key.weight + value.weight, depth.max(value.depth));
            if !is_merge {
                entries.insert(key_text(&key.node).ok_or((at, KEY_IS_NO_SCALAR.to_owned()))?, (at, value.node));
                continue;
            }
            let sources = if matches!(value.node.content, Content::List(_)) {
                value.node.items()
            } else {
                std::slice::from_ref(&value.node)
            };
            for source in sources.iter().rev() {
                let Content::Map(merged) = &source.content else {
                    return Err((at, "<< takes a map or a list of maps".into()));
                };
                entries.extend(merged.clone());
            }
        }
    }
}

const KEY_IS_NO_SCALAR: &str = "a key must be text; if this is a template, render it first";

fn key_text(key: &Node) -> Option<String> {
    match &key.content {
        Content::Literal(text) | Content::Scalar(Value::String(text)) => Some(text.clone()),
        Content::Scalar(value @ (Value::Bool(_) | Value::Number(_))) => Some(value.to_string()),
        _ => None,
    }
}

fn scalar_content(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Content, String> {
    let is_typed = match tag {
        Some(tag) => matches!(tag.core_suffix(), Some("bool" | "int" | "float" | "null")),
        None => style == ScalarStyle::Plain,
    };
    match style {
        _ if is_typed => scalar::resolve(text).map(Content::Scalar),
        ScalarStyle::Literal => Ok(Content::Literal(text.to_owned())),
        _ => Ok(Content::Scalar(text.into())),
    }
}

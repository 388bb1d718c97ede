//! Builds documents from the YAML parser's events, with kubectl's rules for scalars, keys and merges.

use std::collections::HashMap;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::node::{Shape, Slot, Tree};
use super::{Unreadable, scalar};
use crate::cluster::config::Position;

pub const MAX_DEPTH: usize = 100;
/// How much a file's aliases may add to it, counting each value as 32 bytes and its text.
pub const MAX_ALIAS_EXPANSION: usize = 32 << 20;
const VALUE_WEIGHT: usize = 32;
const MAX_ANCHORS: usize = 10_000;
/// A value takes 20 bytes here. Compact JSON has one for every 8 bytes or so, and `[0,0,0]` one for every two.
const FREE_VALUES: usize = 200_000;
const BYTES_PER_VALUE: usize = 4;

pub fn read(text: &str) -> Result<Tree, Unreadable> {
    let most_values = FREE_VALUES + text.len() / BYTES_PER_VALUE;
    let as_yaml = || {
        let mut tree = Tree::default();
        Builder::new(text, 0, most_values, &mut tree).documents().map(|()| tree)
    };
    if !text.trim_start().starts_with('{') {
        return as_yaml();
    }
    // Like kubectl, try JSON first: several JSON objects in a row are not YAML.
    as_json(text, most_values).or_else(|not_json| {
        as_yaml().map_err(|not_yaml| {
            if (not_yaml.0.line, not_yaml.0.column) > (not_json.0.line, not_json.0.column) {
                not_yaml
            } else {
                not_json
            }
        })
    })
}

fn as_json(text: &str, most_values: usize) -> Result<Tree, Unreadable> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let (mut tree, mut start, mut lines_before) = (Tree::default(), 0, 0);
    while let Some(next) = stream.next() {
        if let Err(error) = next {
            let cause = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
            return Err((Position { line: error.line(), column: error.column().max(1) }, cause));
        }
        // JSON is YAML, once its tabs are spaces. None can be inside a string.
        let piece = text[start..stream.byte_offset()].replace('\t', " ");
        Builder::new(&piece, lines_before, most_values, &mut tree).documents()?;
        (start, lines_before) = (stream.byte_offset(), lines_before + piece.matches('\n').count());
    }
    Ok(tree)
}

/// A node's slot, with the size and depth that it has once its aliases are expanded.
#[derive(Clone, Copy)]
struct Built {
    slot: u32,
    weight: usize,
    depth: usize,
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    most_values: usize,
    tree: &'a mut Tree,
    anchors: HashMap<usize, Built>,
    expanded: usize,
}

/// The limit on a file's size keeps every count and offset far below this.
fn narrow(number: usize) -> u32 {
    u32::try_from(number).unwrap_or(u32::MAX)
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, lines_before: usize, most_values: usize, tree: &'a mut Tree) -> Self {
        Self {
            parser: Parser::new_from_str(text),
            lines_before,
            most_values,
            tree,
            anchors: HashMap::new(),
            expanded: 0,
        }
    }

    fn documents(mut self) -> Result<(), Unreadable> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(()),
                (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => self.anchors.clear(),
                first => {
                    let document = self.node(first, 0)?.slot;
                    if self.tree.node(document).scalar() != Some(Value::Null) {
                        self.tree.documents.push(document);
                    }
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
        let (slot, too_deep) =
            (self.tree.slots.len(), || (start, format!("this is nested more than {MAX_DEPTH} levels deep")));
        if above > MAX_DEPTH {
            return Err(too_deep());
        }
        if slot >= self.most_values {
            return Err((start, format!("the file has more than one value for every {BYTES_PER_VALUE} bytes")));
        }
        // Doubling would reserve twice what the limit allows.
        if slot == self.tree.slots.capacity() {
            self.tree.slots.reserve_exact(slot.max(64).min(self.most_values - slot));
        }
        // Its parts follow it, so its content is known only after them.
        self.tree.slots.push(Slot { line: narrow(start.line), column: narrow(start.column), content: Shape::Merge });
        let (anchor, (content, weight, depth)) = match event {
            Event::Alias(id) => {
                let anchored = self.alias(id, start)?;
                (0, (Shape::Alias(anchored.slot), anchored.weight, anchored.depth))
            }
            Event::Scalar(text, style, anchor, tag) => {
                (anchor, (self.scalar(&text, style, tag.as_deref()).map_err(|cause| (start, cause))?, text.len(), 0))
            }
            Event::SequenceStart(_, anchor, _) => (anchor, self.list(above)?),
            Event::MappingStart(_, anchor, _) => (anchor, self.map(above)?),
            _ => return Err((start, "expected a value".into())),
        };
        if above + depth > MAX_DEPTH + 1 {
            return Err(too_deep());
        }
        self.tree.slots[slot].content = content;
        let built = Built { slot: narrow(slot), weight: weight + VALUE_WEIGHT, depth };
        if anchor != 0 {
            self.anchors.insert(anchor, built);
        }
        if self.anchors.len() > MAX_ANCHORS {
            return Err((start, format!("the document has more than {MAX_ANCHORS} anchors")));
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
        Ok(*built)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Shape, String> {
        let is_typed = match tag {
            Some(tag) => matches!(tag.core_suffix(), Some("bool" | "int" | "float" | "null")),
            None => style == ScalarStyle::Plain,
        };
        let start = narrow(self.tree.texts.len());
        self.tree.texts.push_str(text);
        let range = start..narrow(self.tree.texts.len());
        match style {
            _ if is_typed => scalar::resolve(text).map(|_| Shape::Plain(range)),
            ScalarStyle::Literal => Ok(Shape::Literal(range)),
            _ => Ok(Shape::Quoted(range)),
        }
    }

    fn list(&mut self, above: usize) -> Result<(Shape, usize, usize), Unreadable> {
        let (mut weight, mut depth) = (0, 0);
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => {
                    return Ok((Shape::List { end: narrow(self.tree.slots.len()) }, weight, depth + 1));
                }
                first => self.node(first, above + 1)?,
            };
            (weight, depth) = (weight + item.weight, depth.max(item.depth));
        }
    }

    fn map(&mut self, above: usize) -> Result<(Shape, usize, usize), Unreadable> {
        let (mut weight, mut depth) = (0, 0);
        loop {
            let first = self.next()?;
            let at = first.1;
            let is_merge = matches!(&first.0, Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<");
            if matches!(first.0, Event::MappingEnd) {
                return Ok((Shape::Map { end: narrow(self.tree.slots.len()) }, weight, depth + 1));
            }
            let key = self.node(first, above + 1)?;
            let next = self.next()?;
            let value = self.node(next, above + 1)?;
            (weight, depth) = (weight + key.weight + value.weight, depth.max(value.depth));

            let source = self.tree.node(value.slot);
            let can_merge = || source.is_map() || (source.is_list() && source.items().all(|item| item.is_map()));
            match is_merge {
                true if can_merge() => self.tree.slots[key.slot as usize].content = Shape::Merge,
                true => return Err((at, "<< takes a map or a list of maps".into())),
                false if self.tree.node(key.slot).as_key().is_some() => {}
                false => return Err((at, "a key must be text; if this is a template, render it first".into())),
            }
        }
    }
}

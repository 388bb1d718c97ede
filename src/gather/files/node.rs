//! A parsed document that knows where its parts stand.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use crate::api::config::Position;

#[derive(Debug)]
pub struct Node {
    pub start: Position,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    Scalar(Value),
    /// A `|` block, whose lines are the file's lines.
    Literal(String),
    List(Vec<Rc<Node>>),
    /// With where each key stands.
    Map(BTreeMap<String, (Position, Rc<Node>)>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::Literal(text) => text.as_str().into(),
            Content::List(items) => items.iter().map(|item| item.to_value()).collect(),
            Content::Map(entries) => entries.iter().map(|(key, (_, value))| (key.clone(), value.to_value())).collect(),
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn items(&self) -> &[Rc<Node>] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Rc<Node>> {
        self.step(key).map(|(_, node)| node)
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        if let Content::Scalar(value) = &self.get(key)?.content { value.as_str() } else { None }
    }

    fn step(&self, key: &str) -> Option<(Position, &Rc<Node>)> {
        match &self.content {
            Content::Map(entries) => entries.get(key).map(|(at, node)| (*at, node)),
            Content::List(items) => items.get(key.parse::<usize>().ok()?).map(|node| (node.start, node)),
            _ => None,
        }
    }

    /// Follows a field path as far as it exists. `inside` is a place in the text of the field's value.
    pub fn locate(&self, field: &str, inside: Option<Position>, file: &str) -> Position {
        let (mut at, mut node) = (self.start, self);
        for key in steps(field) {
            let Some((next_at, next)) = node.step(key) else { return at };
            (at, node) = (next_at, next);
        }
        match (&node.content, inside) {
            (Content::Literal(text), Some(inside)) => inside_block(node.start, text, inside, file).unwrap_or(at),
            _ => at,
        }
    }
}

fn inside_block(start: Position, text: &str, inside: Position, file: &str) -> Option<Position> {
    // The parser marks a block at its first line that is not empty.
    let leading_blanks = text.bytes().take_while(|byte| *byte == b'\n').count();
    let line = (start.line + inside.line - 1).checked_sub(leading_blanks)?;
    let indent = file.lines().nth(line.checked_sub(1)?)?.strip_suffix(text.lines().nth(inside.line - 1)?)?.len();
    Some(Position { line, column: indent + inside.column })
}

/// The keys of `spec.env[0].name` or `metadata.annotations[a.b/c]`.
fn steps(field: &str) -> impl Iterator<Item = &str> {
    field.split('[').enumerate().flat_map(|(index, part)| {
        let (bracketed, dotted) =
            part.split_once(']').filter(|_| index > 0).map_or((None, part), |(key, rest)| (Some(key), rest));
        bracketed.into_iter().chain(dotted.split('.').filter(|key| !key.is_empty()))
    })
}

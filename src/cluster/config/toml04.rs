//! TOML as tidb-operator and PD read it. Their parser stops at TOML 0.4, so later syntax must be refused here.
//!
//! The `toml` crate parses the text, and a second look at its events finds what came after 0.4.

use std::fmt;

use toml::Table;
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;
use toml_parser::parser::{Event, EventKind, parse_document};

use super::ConfigError;
use crate::json::cost::MAX_PATH_BYTES;

/// Room for some 3,000 settings, where TiKV has under 1,000.
pub const MAX_TOKENS: usize = 20_000;
/// Each `.`, `[` and `{` can make a table, which takes a kilobyte.
pub const MAX_OPENINGS: usize = 1_000;

/// A place in a text, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub fn at(text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self { line: before.matches('\n').count() + 1, column: last_line.chars().count() + 1 }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

pub fn parse(text: &str) -> Result<Table, ConfigError> {
    let error = |offset, why: &str| ConfigError::Syntax { position: Position::at(text, offset), why: why.to_owned() };
    if let Some((offset, why)) = excess(text) {
        return Err(ConfigError::TooCostly { position: Position::at(text, offset), why });
    }
    // The message names what was expected and quotes none of the text, which may hold secrets.
    let table: Table =
        text.parse().map_err(|e: toml::de::Error| error(e.span().map_or(0, |at| at.start), e.message()))?;
    if table.iter().any(|(key, value)| key.len() + longest_path(value) > MAX_PATH_BYTES) {
        let why = format!("{MAX_PATH_BYTES} bytes in the keys that lead to one value");
        return Err(ConfigError::TooCostly { position: Position::at(text, 0), why });
    }
    match later_syntax(text) {
        Some((offset, why)) => Err(error(offset, why)),
        None => Ok(table),
    }
}

/// Where the text goes past a limit, and which.
fn excess(text: &str) -> Option<(usize, String)> {
    let mut openings = 0;
    toml_parser::Source::new(text).lex().enumerate().find_map(|(before, token)| {
        let opens = matches!(token.kind(), TokenKind::Dot | TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket);
        openings += usize::from(opens);
        let limit = match () {
            () if before >= MAX_TOKENS => format!("{MAX_TOKENS} tokens"),
            () if openings > MAX_OPENINGS => format!("{MAX_OPENINGS} dots, brackets and braces outside its strings"),
            () => return None,
        };
        Some((token.span().start(), limit))
    })
}

fn longest_path(value: &toml::Value) -> usize {
    let longest = match value {
        toml::Value::Table(entries) => entries.iter().map(|(key, value)| key.len() + longest_path(value)).max(),
        toml::Value::Array(items) => items.iter().map(longest_path).max(),
        _ => None,
    };
    longest.unwrap_or(0)
}

/// Where the key at a dotted path stands. Case is ignored, as PD ignores it.
pub fn position_of(text: &str, path: &str) -> Option<Position> {
    let document = DeTable::parse(text).ok()?;
    let (mut table, mut offset) = (document.get_ref(), 0);
    for step in path.split('.') {
        let (key, value) = table.iter().find(|(key, _)| key.get_ref().eq_ignore_ascii_case(step))?;
        offset = key.span().start;
        match value.get_ref() {
            DeValue::Table(inner) => table = inner,
            _ => break,
        }
    }
    Some(Position::at(text, offset))
}

#[derive(Clone, Copy, PartialEq)]
enum ValueType {
    String,
    Integer,
    Float,
    Boolean,
    Datetime,
    Array,
    Table,
}

enum Inside {
    Header,
    InlineTable,
    Array(Option<ValueType>),
}

/// The first use of syntax newer than TOML 0.4, in a text that is known to parse.
fn later_syntax(text: &str) -> Option<(usize, &'static str)> {
    if text.starts_with('\u{feff}') {
        return Some((0, "a byte order mark is not allowed"));
    }
    let mut events = Vec::<Event>::new();
    parse_document(&toml_parser::Source::new(text).lex().into_vec(), &mut events, &mut ());
    let mut nesting = Vec::new();
    events.iter().find_map(|event| {
        let raw = text.get(event.span().start()..event.span().end())?;
        step(&mut nesting, event.kind(), raw).err().map(|why| (event.span().start(), why))
    })
}

fn step(nesting: &mut Vec<Inside>, kind: EventKind, raw: &str) -> Result<(), &'static str> {
    match (kind, nesting.last()) {
        (EventKind::StdTableOpen | EventKind::ArrayTableOpen, _) => nesting.push(Inside::Header),
        (EventKind::InlineTableOpen, _) => {
            add_value(nesting, ValueType::Table)?;
            nesting.push(Inside::InlineTable);
        }
        (EventKind::ArrayOpen, _) => {
            add_value(nesting, ValueType::Array)?;
            nesting.push(Inside::Array(None));
        }
        (
            EventKind::StdTableClose | EventKind::ArrayTableClose | EventKind::InlineTableClose | EventKind::ArrayClose,
            _,
        ) => drop(nesting.pop()),
        (EventKind::KeySep, Some(Inside::Header)) => {}
        (EventKind::KeySep, _) => return Err("dotted keys are not allowed; put the key under a [section] header"),
        (EventKind::Newline | EventKind::Comment, Some(Inside::InlineTable)) => {
            return Err("an inline table must stay on one line");
        }
        (EventKind::SimpleKey, _) => check_string(raw)?,
        (EventKind::Scalar, _) => add_value(nesting, scalar_type(raw)?)?,
        _ => {}
    }
    Ok(())
}

fn add_value(nesting: &mut [Inside], added: ValueType) -> Result<(), &'static str> {
    match nesting.last_mut() {
        Some(Inside::Array(items)) => match *items.get_or_insert(added) == added {
            true => Ok(()),
            false => Err("an array cannot mix types"),
        },
        _ => Ok(()),
    }
}

fn scalar_type(raw: &str) -> Result<ValueType, &'static str> {
    let unsigned = raw.trim_start_matches(['+', '-']);
    let is_date = unsigned.as_bytes().get(4) == Some(&b'-') && unsigned.bytes().take(4).all(|b| b.is_ascii_digit());
    match unsigned.as_bytes() {
        [b'"' | b'\'', ..] => check_string(raw).map(|()| ValueType::String),
        b"true" | b"false" => Ok(ValueType::Boolean),
        b"inf" | b"nan" => Err("inf and nan are not allowed"),
        [b'0', b'x' | b'o' | b'b', ..] => Err("integers must be decimal"),
        _ if is_date || raw.contains(':') => {
            let has_seconds = raw.len() == 10 || raw.as_bytes().get(16) == Some(&b':');
            let is_old_form = is_date && has_seconds && !raw.contains([' ', 't', 'z']);
            is_old_form.then_some(ValueType::Datetime).ok_or("a time must look like 2026-01-02T03:04:05Z")
        }
        _ if raw.contains(['.', 'e', 'E']) => Ok(ValueType::Float),
        _ => Ok(ValueType::Integer),
    }
}

fn check_string(raw: &str) -> Result<(), &'static str> {
    if raw.starts_with("'''") && raw.len() > 6 && raw.ends_with("''''") {
        return Err("a multi-line string cannot end with a quote");
    }
    let Some(body) = raw
        .strip_prefix("\"\"\"")
        .and_then(|rest| rest.strip_suffix("\"\"\""))
        .or(raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')))
    else {
        return Ok(());
    };
    let mut characters = body.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if !characters.next().is_some_and(|escaped| "btnfr\"\\uU\r\n".contains(escaped)) => {
                return Err(r#"the only escapes are \b \t \n \f \r \" \\ \u and \U"#);
            }
            '"' if characters.as_str().is_empty() => return Err("a multi-line string cannot end with a quote"),
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_what_the_operator_reads() {
        let texts = [
            "",
            "[a.b]\nc = 1\n[[d.e]]\n\"f.g\" = 'h'\r\n",
            "a = [[1], ['x'], []]\nb = [{c = 1}, {d = [1.0,\n 2e3]}]",
            "a = {b = 1,}",
            "a = 2026-01-02T03:04:05.5+01:00\nb = 2026-01-02\nc = 1.0e-3\nd = -1_000",
            "a = \"\"\"x\\\n  y\\\"\"\"\"\nb = '\\x'\nc = \"\\\\x\"\nd = ''''''\ne = \"\"",
        ];
        for text in texts {
            assert_eq!(parse(text).err(), None, "{text}");
        }
    }

    #[test]
    fn names_the_place_of_later_syntax() {
        let texts = [
            ("[a]\nb.c = 1", 2, 2),
            ("a = {b.c = 1}", 1, 7),
            ("a = [1, 2.0]", 1, 9),
            ("a = 0x10", 1, 5),
            ("a = -inf", 1, 5),
            ("a = 03:04:05", 1, 5),
            ("a = 2026-01-02 03:04:05Z", 1, 5),
            ("a = 2026-01-02T03:04Z", 1, 5),
            ("a = \"\\e\"", 1, 5),
            ("a = \"\"\"x\"\"\"\"", 1, 5),
            ("a = {\nb = 1}", 1, 6),
            ("[storage]\n  reserve-space: 0MB", 2, 18),
        ];
        for (text, line, column) in texts {
            let Err(ConfigError::Syntax { position, .. }) = parse(text) else { panic!("accepted {text}") };
            assert_eq!(position, Position { line, column }, "{text}");
        }
    }

    #[test]
    fn finds_a_key() {
        let text = "lease = 3\n[replication]\n  Max-Replicas = 5\n";
        assert_eq!(position_of(text, "replication.max-replicas"), Some(Position { line: 3, column: 3 }));
    }
}

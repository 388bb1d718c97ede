//! The TOML 0.4 check: it reads what a full parser reads, lets no later syntax hide, and points into the text.

use tidb_guard::cluster::config::toml04::{parse, position_of};
use tidb_guard::cluster::config::{ConfigError, Position};
use toml::{Table, Value};

const LATER_SYNTAX: [&str; 5] = ["a.b = 1", "a = 0x10", "a = [1, 'b']", "a = 03:04:05", "a = {\n}"];

pub fn check(text: &str) {
    let table = match parse(text) {
        Ok(table) => table,
        Err(ConfigError::Syntax { position, why }) => {
            assert!(!why.is_empty());
            return assert_inside(position, text);
        }
        Err(other) => panic!("text has no shape: {other}"),
    };
    assert_eq!(text.parse::<Table>().as_ref(), Ok(&table));
    table.values().for_each(assert_in_old_toml);
    assert_eq!(parse(&format!("# a comment\n{text}\n")).as_ref(), Ok(&table));

    let line = text.split('\n').count() + 2;
    for later in LATER_SYNTAX {
        let refused = parse(&format!("{text}\n[section-that-no-fuzzer-will-guess]\n{later}"));
        assert!(matches!(refused, Err(ConfigError::Syntax { position, .. }) if position.line == line), "{refused:?}");
    }
    for key in table.keys().filter(|key| !key.contains('.')).take(4) {
        assert_inside(position_of(text, key).expect("every key has a place"), text);
    }
}

fn assert_inside(position: Position, text: &str) {
    let line = text.split('\n').nth(position.line - 1).expect("the line exists");
    assert!((1..=line.chars().count() + 1).contains(&position.column), "{position} is outside the text");
}

/// What can be told from the values, without the syntax.
fn assert_in_old_toml(value: &Value) {
    match value {
        Value::Float(number) => assert!(number.is_finite(), "{number} was accepted"),
        Value::Datetime(when) => assert!(when.date.is_some(), "{when} was accepted"),
        Value::Array(items) => {
            assert!(items.iter().all(|item| item.same_type(&items[0])), "a mixed array was accepted");
            items.iter().for_each(assert_in_old_toml);
        }
        Value::Table(table) => table.values().for_each(assert_in_old_toml),
        _ => {}
    }
}

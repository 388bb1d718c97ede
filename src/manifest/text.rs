//! From a file's bytes to its text.

use super::Unreadable;
use crate::cluster::config::Position;

const GARBLED: char = char::REPLACEMENT_CHARACTER;

/// UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it. Line ends become `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // kubectl replaces such bytes too. That does no harm in a comment, but would garble a value.
    let garbles_a_value =
        |line: &&str| is_malformed && line.split('#').next().is_some_and(|code| code.contains(GARBLED));
    if let Some((index, line)) = text.lines().enumerate().find(|(_, line)| garbles_a_value(line)) {
        let column = line.chars().take_while(|character| *character != GARBLED).count() + 1;
        let cause = format!("this is not {}; save the file as UTF-8", encoding.name());
        return Err((Position { line: index + 1, column }, cause));
    }
    // Files that were joined with `cat` have a mark at the start of each part.
    let text =
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    // kubectl splits documents before it parses them, and lets a comment touch the dashes.
    let text = format!("\n{text}").replace("\n---#", "\n--- #").split_off(1);
    match text.find(|c: char| c.is_ascii_control() && !"\t\n\x7f".contains(c)) {
        Some(at) if text[at..].starts_with('\0') => {
            Err(after(&text[..at], "this is a NUL byte; UTF-16 needs a byte order mark"))
        }
        Some(at) => Err(after(&text[..at], "control characters are not allowed")),
        None => Ok(text),
    }
}

fn after(before: &str, cause: &str) -> Unreadable {
    (Position::at(before, before.len()), cause.to_owned())
}

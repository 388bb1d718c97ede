//! From a file's bytes to its text.

use super::Unreadable;
use crate::cluster::config::Position;

/// UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it. Line ends become `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes)?,
        _ => from_utf8(bytes)?,
    };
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

/// kubectl replaces bytes that are not UTF-8. That does no harm in a comment, but would garble a value.
fn from_utf8(bytes: &[u8]) -> Result<String, Unreadable> {
    let mut text = String::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if let Some(first) = line.utf8_chunks().next().filter(|chunk| !chunk.invalid().is_empty())
            && !first.valid().contains('#')
        {
            return Err(after(&(text + first.valid()), "this is not UTF-8; save the file as UTF-8"));
        }
        text += &String::from_utf8_lossy(line);
    }
    Ok(text)
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Unreadable> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| after(&text, "this is not valid UTF-16"))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(after(&text, "the file ends in the middle of a UTF-16 character")) }
}

fn after(before: &str, cause: &str) -> Unreadable {
    (Position::at(before, before.len()), cause.to_owned())
}

//! From a file's bytes to its text.

use super::Unreadable;
use crate::api::config::Position;

/// UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it. Line ends become `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes)?,
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(error) => {
                let before = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
                return Err(after(&before, "this is not UTF-8; save the file as UTF-8"));
            }
        },
    };
    // Files that were joined with `cat` have a mark at the start of each part.
    let text =
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    match text.find(|c: char| c.is_ascii_control() && !"\t\n\x7f".contains(c)) {
        Some(at) if text[at..].starts_with('\0') => {
            Err(after(&text[..at], "this is a NUL byte; UTF-16 needs a byte order mark"))
        }
        Some(at) => Err(after(&text[..at], "control characters are not allowed")),
        None => Ok(text),
    }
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

//! Putting users' text into messages and commands, where it must stay text.

use std::borrow::Cow;
use std::fmt::Display;

const LONGEST_ECHO: usize = 120;
const LONGEST_LIST: usize = 6;

/// `text`, cut to at most `limit` bytes.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))]).into()
}

/// A user's value inside a message: quoted, escaped and of bounded length.
pub fn echo(text: &str) -> String {
    format!("{:?}", shorten(text, LONGEST_ECHO))
}

/// A user's name or key inside a message: bare if it is ordinary, else as [`echo`] gives it.
pub fn echo_name(text: &str) -> Cow<'_, str> {
    if is_plain(text) && text.len() <= LONGEST_ECHO { text.into() } else { echo(text).into() }
}

/// `text` on one line, with whatever a terminal or a CI runner would act on spelled out as an escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_printable(character) {
            true => shown.push(character),
            false => shown.extend(character.escape_debug()),
        }
    }
    // GitHub's runner takes this for the start of a command anywhere in a line.
    shown.replace("##[", "##\\[")
}

/// Rust escapes control characters, and those that turn or hide text.
fn is_printable(character: char) -> bool {
    "\\'\"".contains(character) || character.escape_debug().len() == 1
}

/// One word of a shell command, on one line. After a flag, join it with `=`; after a subcommand, see [`operands`].
pub fn shell_word(text: &str) -> Cow<'_, str> {
    match shlex::try_quote(text) {
        _ if is_plain(text) => text.into(),
        Ok(quoted) if text.chars().all(is_printable) => quoted,
        // shlex leaves these characters as they are, for a terminal to act on.
        _ => format!("$'{}'", text.as_bytes().escape_ascii()).into(),
    }
}

/// The last words of a shell command, which the program must not take for flags.
pub fn operands<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<_> = words.into_iter().collect();
    let end_of_flags = words.iter().any(|word| word.starts_with('-')).then_some("--".into());
    end_of_flags.into_iter().chain(words.into_iter().map(shell_word)).collect::<Vec<_>>().join(" ")
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.,:/=@+".contains(&byte))
}

/// The first few of `total` items, and how many more there are. Takes no more from `items` than it shows.
pub fn some_of(items: impl IntoIterator<Item = impl Display>, total: u64) -> String {
    let shown: Vec<String> = items.into_iter().take(LONGEST_LIST).map(|item| item.to_string()).collect();
    match total.saturating_sub(shown.len() as u64) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The first few of `items`, and how many more there are.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    some_of(&items, items.len() as u64)
}

/// `1 store`, `2 stores`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, LONGEST_ECHO).to_lowercase();
    let tolerance = |name: &str| name.len().div_ceil(4);
    let alike_in_length = candidates.into_iter().filter(|name| name.len().abs_diff(word.len()) <= tolerance(name));
    let distances = alike_in_length.map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    distances.filter(|(distance, name)| *distance <= tolerance(name)).min().map(|(_, name)| name)
}

/// Whether `name` can be one label of a DNS name.
pub fn is_dns_label(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&name.len()) && name.bytes().all(allowed) && !name.starts_with('-') && !name.ends_with('-')
}

pub fn is_dns_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shell_words_cannot_run_anything() {
        assert_eq!(shell_word("zone,host"), "zone,host");
        assert_eq!(shell_word(""), "''");
        assert_eq!(shell_word("a'; $(rm x)"), r#""a'; "'$(rm x)'"#);
        assert_eq!(shell_word("a\n'\u{202e}"), r"$'a\n\'\xe2\x80\xae'");
        assert_eq!(operands(["zone", "--url=x"]), "-- zone --url=x");
    }

    #[test]
    fn echoes_are_one_short_line() {
        assert_eq!(echo("a\nb"), r#""a\nb""#);
        assert!(echo(&"é".repeat(500)).len() <= LONGEST_ECHO + 2);
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(0.., 1 << 31), "0, 1, 2, 3, 4, 5 and 2147483642 more");
    }

    #[test]
    fn suggests_only_near_misses() {
        assert_eq!(closest("nodeSelecter", ["nodeSelector", "labels"]), Some("nodeSelector"));
        assert_eq!(closest("colour", ["nodeSelector", "labels"]), None);
    }
}

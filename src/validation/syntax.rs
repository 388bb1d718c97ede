//! The kinds of text that Kubernetes tells apart.

use crate::values::text::is_dns_label;

pub struct Syntax {
    /// To follow "is not".
    pub name: &'static str,
    pub fix: &'static str,
    pub holds: fn(&str) -> bool,
}

macro_rules! syntaxes {
    ($($id:ident, $name:literal, $fix:literal, $holds:expr;)+) => {
        $(pub const $id: Syntax = Syntax { name: $name, fix: $fix, holds: $holds };)+
    };
}

syntaxes! {
    LABEL, "a DNS label", "use up to 63 lower-case letters, digits and inner dashes", is_dns_label;
    NAME, "an object's name", "use lower-case letters, digits, and inner dashes and dots", is_subdomain;
    NAME_OR_PREFIX, "an object's name", "use lower-case letters, digits, and inner dashes and dots",
        |text| is_subdomain(&text.strip_suffix('-').filter(|it| !it.is_empty()).map_or(text.into(), |it| format!("{it}a")));
    KEY, "a label's key", "use up to 63 letters, digits and inner -_. after an optional domain and /", is_qualified;
    ANNOTATION_KEY, "an annotation's key", "use up to 63 letters, digits and inner -_. after an optional domain and /",
        |text| is_qualified(&text.to_lowercase());
    VALUE, "a label's value", "use up to 63 letters, digits and inner -_.", |text| text.is_empty() || is_word(text);
    DATA_KEY, "a key of a ConfigMap or Secret", "use letters, digits and -_.", is_data_key;
    VARIABLE, "a variable's name", "use printable ASCII, and no =",
        |text| text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'=');
    PORT_NAME, "a port's name", "use up to 15 lower-case letters, digits and single inner dashes, with at least one letter",
        |text| is_dns_label(text) && text.len() <= 15 && !text.contains("--") && text.contains(char::is_alphabetic);
    HEADER, "a header's name", "use letters, digits and dashes",
        |text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ADDRESS, "an IP address", "write it like 10.0.0.1", is_address;
    SEARCH_DOMAIN, "a domain", "use lower-case letters, digits, and inner dashes and dots", is_search_domain;
    SYSCTL, "a sysctl's name", "write it like net.core.somaxconn",
        |text| text.len() <= 253 && text.split(['.', '/']).all(|part| is_made_of(part, is_lower, b"-_"));
    DRIVER, "a CSI driver's name", "use up to 63 letters, digits, and inner dashes and dots",
        |text| text.len() <= 63 && is_subdomain(&text.to_lowercase());
    ABSOLUTE, "an absolute path", "start it with /", |text| text.starts_with('/');
    FORWARD, "a path with no ..", "spell the path out", goes_forward;
    RELATIVE, "a relative path with no ..", "name a place inside the volume", |text| !text.starts_with('/') && goes_forward(text);
    FILE, "a relative path with no ..", "name a file inside the volume",
        |text| !text.starts_with('/') && !text.starts_with("..") && goes_forward(text);
    TRIMMED, "free of white space at its ends", "remove the white space", |text| text.trim() == text;
}

fn is_lower(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether it has only such bytes, and others of `inner` between them.
fn is_made_of(text: &str, is_plain: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    let has_plain_ends = bytes.first().is_some_and(is_plain) && bytes.last().is_some_and(is_plain);
    has_plain_ends && bytes.iter().all(|byte| is_plain(byte) || inner.contains(byte))
}

/// Kubernetes does not bound the length of its labels, as DNS does.
fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|label| is_made_of(label, is_lower, b"-"))
}

fn is_search_domain(text: &str) -> bool {
    let is_label = |label: &str| is_made_of(label.strip_prefix('_').unwrap_or(label), is_lower, b"-_");
    let name = text.strip_suffix('.').unwrap_or(text);
    text == "." || (name.len() <= 253 && name.split('.').all(is_label))
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, u8::is_ascii_alphanumeric, b"-_.")
}

fn is_qualified(text: &str) -> bool {
    text.split_once('/').map_or(is_word(text), |(domain, name)| is_subdomain(domain) && is_word(name))
}

fn is_data_key(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=253).contains(&text.len()) && text.bytes().all(is_allowed) && text != "." && !text.starts_with("..")
}

/// Like Kubernetes, this parser takes leading zeros.
fn is_address(text: &str) -> bool {
    format!("{text}/0").parse::<ipnet::IpNet>().is_ok()
}

fn goes_forward(path: &str) -> bool {
    path.split('/').all(|step| step != "..")
}

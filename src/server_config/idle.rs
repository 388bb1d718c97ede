//! Keys that a server starts with, and does not act on.

use super::settings::ServerFile;
use crate::values::text::list;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdleKey {
    pub key: String,
    /// A sentence without its full stop.
    pub why: String,
    pub fix: String,
}

/// So many sections have one that it says nothing about which was meant.
const TOO_COMMON: [&str; 2] = ["enable", "enabled"];

pub fn keys(file: &ServerFile<'_>) -> Vec<IdleKey> {
    if !file.is_covered() {
        return Vec::new();
    }
    let ignored = || file.table.ignored.iter().flat_map(|entry| entry.keys.iter().map(move |key| (key, entry)));
    let listed = ignored().filter(|(key, entry)| entry.cited.covers(&file.release) && file.get(key).is_some());
    let mut found: Vec<_> = listed
        .map(|(key, entry)| IdleKey { key: key.clone(), why: entry.why.clone(), fix: entry.fix.clone() })
        .collect();
    let is_unknown =
        |path: &str| !file.table.has_ever_had(path) && ignored().all(|(key, _)| !key.eq_ignore_ascii_case(path));
    let unknown = file.values().into_iter().filter(|(path, value)| !value.is_table() && is_unknown(path));
    found.extend(unknown.filter_map(|(path, _)| misplaced(file, path)));
    found
}

fn misplaced(file: &ServerFile<'_>, key: String) -> Option<IdleKey> {
    // A quoted name with dots in it, as TiUP writes its configs, was meant as a path.
    let meant = file.table.spelling(&key.replace('"', ""));
    let (section, name) = meant.rsplit_once('.').unwrap_or(("", &meant));
    let namesakes: Vec<_> = file.table.named(name, &file.release).collect();
    let ends_in = |whole: &str, tail: &str| tail.contains('.') && format!(".{whole}").ends_with(&format!(".{tail}"));
    let mut places: Vec<_> =
        namesakes.iter().filter(|path| **path == meant || ends_in(path, &meant) || ends_in(&meant, path)).collect();
    if places.is_empty() && !TOO_COMMON.contains(&name) && file.table.below(section, &file.release).next().is_some() {
        places.extend(&namesakes);
    }
    let header =
        |path: &&str| path.rsplit_once('.').map_or("the top level".into(), |(section, _)| format!("[{section}]"));
    let places = Some(list(places.into_iter().map(header))).filter(|places| !places.is_empty())?;
    Some(IdleKey {
        why: format!("{} reads {name} only in {places}", file.component),
        fix: format!("move {name} to {places}"),
        key,
    })
}

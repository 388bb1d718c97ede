//! Rewriting a container's paths into the directories that stand in for them, which takes no mount and no root.

use std::path::Path;

/// Pairs of a path in the container and its stand-in.
#[derive(Default)]
pub(super) struct PathMap(Vec<(String, String)>);

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || "._-".contains(c)
}

impl PathMap {
    pub fn insert(&mut self, inside: &str, outside: &Path) {
        let inside = inside.trim_end_matches('/');
        if !inside.is_empty() {
            self.0.push((inside.into(), outside.display().to_string()));
        }
    }

    pub fn to_host(&self, text: &str) -> String {
        replace(text, self.0.iter().map(|(inside, outside)| (inside.as_str(), outside.as_str())))
    }

    pub fn to_container(&self, text: &str) -> String {
        replace(text, self.0.iter().map(|(inside, outside)| (outside.as_str(), inside.as_str())))
    }
}

/// Replaces the longest match wherever an absolute path starts, and only whole components of it.
fn replace<'a>(text: &str, pairs: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> String {
    let mut rewritten = String::new();
    let mut copied = 0;
    for (at, _) in text.match_indices('/') {
        let (before, rest) = text.split_at(at);
        let continues_a_path = before.ends_with(|c| is_name_char(c) || "/})".contains(c)) && !before.ends_with(":-");
        if at < copied || continues_a_path {
            continue;
        }
        let matches = |(from, _): &(&str, &str)| rest.strip_prefix(from).is_some_and(|r| !r.starts_with(is_name_char));
        if let Some((from, to)) = pairs.clone().filter(matches).max_by_key(|(from, _)| from.len()) {
            rewritten += &text[copied..at];
            rewritten += to;
            copied = at + from.len();
        }
    }
    rewritten + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewrites_whole_paths_only() {
        let mut map = PathMap::default();
        map.insert("/var/lib/pd", Path::new("/v/1"));
        map.insert("/var/lib/pd/log/", Path::new("/v/2"));
        let script = "a=/var/lib/pd/join '/var/lib/pd/log' ${d:-/var/lib/pd} /var/lib/pd-tls /x/var/lib/pd";
        let rewritten = map.to_host(script);
        assert_eq!(rewritten, "a=/v/1/join '/v/2' ${d:-/v/1} /var/lib/pd-tls /x/var/lib/pd");
        assert_eq!(map.to_container(&rewritten), script);
    }
}

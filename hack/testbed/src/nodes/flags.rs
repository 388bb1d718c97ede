//! Reading a server's command line, and the sizes in it.

/// The arguments after the program's name.
pub(super) struct Flags<'a>(pub &'a [String]);

impl Flags<'_> {
    /// The last value of `-name=value`, `--name=value` or `--name value`.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.iter().enumerate().rev().find_map(|(index, word)| {
            match word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
                "" => self.0.get(index + 1).cloned(),
                rest => rest.strip_prefix('=').map(String::from),
            }
        })
    }

    pub fn require(&self, name: &str) -> Result<String, String> {
        self.get(name).ok_or(format!("without --{name} the server would be of no use to the cluster"))
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.0.iter().any(|word| word.trim_start_matches('-').trim_end_matches("=true") == name)
    }
}

/// The bytes in a Kubernetes quantity.
pub(super) fn quantity(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let scale = match &text[number.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        suffix => {
            let power = "KMGTPE".find(suffix.chars().next()?.to_ascii_uppercase())? as i32 + 1;
            if suffix.ends_with('i') { 1024_f64.powi(power) } else { 1000_f64.powi(power) }
        }
    };
    Some((number.parse::<f64>().ok()? * scale) as u64)
}

/// The bytes in one of TiKV's sizes, where `GB` is 2^30.
pub(super) fn tikv_size(text: &str) -> Option<u64> {
    let bare = text.trim_end_matches(['B', 'i']);
    if bare.ends_with(char::is_alphabetic) { quantity(&format!("{bare}i")) } else { quantity(bare) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_flags_and_sizes() {
        let words = ["server", "--config-file", "/a", "--pd=x", "-pd=y", "--config=/b"].map(String::from);
        let flags = Flags(&words);
        assert_eq!(
            [flags.get("config-file"), flags.get("config"), flags.get("pd")],
            ["/a", "/b", "y"].map(|s| Some(s.into()))
        );
        assert_eq!([quantity("2Gi"), quantity("1k"), quantity("x")], [Some(2 << 30), Some(1000), None]);
        assert_eq!([tikv_size("2GB"), tikv_size("3MiB"), tikv_size("0")], [Some(2 << 30), Some(3 << 20), Some(0)]);
    }
}

//! What must hold for any input. Each check panics if it does not.
//!
//! `hack/fuzz` searches for such inputs. The test here replays `seeds/`, so a finding that is added there stays fixed.

mod duration;
mod edit;
mod overrides;
mod quantity;
mod review;
mod slots;
mod surroundings;
mod toml04;
mod yaml;

pub type Check = fn(&[u8]);

/// Each has a folder of the same name in `seeds/`.
pub const TARGETS: [(&str, Check); 8] = [
    ("duration", |input| on_text(input, duration::check)),
    ("edit", |input| on_text(input, edit::check)),
    ("overrides", |input| on_text(input, overrides::check)),
    ("quantity", |input| on_text(input, quantity::check)),
    ("review", review::check),
    ("slots", |input| on_text(input, slots::check)),
    ("toml04", |input| on_text(input, toml04::check)),
    ("yaml", yaml::check),
];

fn on_text(input: &[u8], check: fn(&str)) {
    if let Ok(text) = str::from_utf8(input) {
        check(text);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    #[test]
    fn every_seed_passes() -> std::io::Result<()> {
        for (name, check) in super::TARGETS {
            for seed in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name))? {
                let path = seed?.path();
                println!("{}", path.display());
                check(&fs::read(path)?);
            }
        }
        Ok(())
    }
}

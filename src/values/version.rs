//! Versions as image tags and PD spell them.

use semver::Version;

/// What follows the image's last colon, or `latest`.
pub fn tag_of(image: &str) -> &str {
    let named = image.split('@').next().unwrap_or(image);
    named.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/')).unwrap_or("latest")
}

/// The version that a tag names. `latest`, `nightly` and `8.5` name none.
pub fn parse(tag: &str) -> Option<Version> {
    let tag = tag.split('@').next().unwrap_or(tag);
    let mut version = Version::parse(tag.strip_prefix('v').unwrap_or(tag)).ok()?;
    version.build = semver::BuildMetadata::EMPTY;
    // Other suffixes, such as `-fips` or a hotfix date, mark a build of that release and not an earlier one.
    if !["alpha", "beta", "rc", "pre"].iter().any(|stage| version.pre.starts_with(stage)) {
        version.pre = semver::Prerelease::EMPTY;
    }
    Some(version)
}

/// The release that `version` belongs to, for comparing with a release boundary.
pub fn release(version: &Version) -> Version {
    Version::new(version.major, version.minor, version.patch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_tag() {
        assert_eq!(tag_of("example.com:5000/pingcap/pd:v8.5.2@sha256:ab"), "v8.5.2");
        assert_eq!(tag_of("example.com:5000/pingcap/pd"), "latest");
    }

    #[test]
    fn orders_releases_and_their_builds() {
        assert!(parse("v8.5.10") > parse("8.5.9"));
        assert!(parse("v8.5.0-rc.1") < parse("v8.5.0"));
        assert_eq!(parse("v8.5.2-20250301-1a2b3c"), parse("v8.5.2"));
        assert_eq!(parse("nightly"), None);
    }
}

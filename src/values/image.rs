//! Image references, by the grammar of the `distribution` project, which the kubelet uses.

const LONGEST_NAME: usize = 255;
const LONGEST_TAG: usize = 128;

/// `[HOST[:PORT]/]PATH[:TAG][@DIGEST]`
pub fn is_reference(image: &str) -> bool {
    let (named, digest) = image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
    let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let name = tagged.map_or(named, |(name, _)| name);
    let path = name.split_once('/').filter(|(host, _)| is_host(host)).map_or(name, |(_, path)| path);
    let is_name = path.len() <= LONGEST_NAME && path.split('/').all(is_path_step);
    is_name && tagged.is_none_or(|(_, tag)| is_tag(tag)) && digest.is_none_or(is_digest)
}

fn is_host(text: &str) -> bool {
    let with_port =
        text.rsplit_once(':').filter(|(_, port)| !port.is_empty() && port.bytes().all(|b| b.is_ascii_digit()));
    let host = with_port.map_or(text, |(host, _)| host);
    let is_bracketed = host.starts_with('[') && host.ends_with(']');
    is_bracketed || host.split('.').all(|label| super::text::is_dns_label(&label.to_ascii_lowercase()))
}

fn is_path_step(step: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| [".", "_", "__"].contains(&run) || run.bytes().all(|byte| byte == b'-');
    step.starts_with(is_plain) && step.ends_with(is_plain) && step.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= LONGEST_TAG && tag.starts_with(is_word) && tag.chars().all(|c| is_word(c) || c == '.' || c == '-')
}

fn is_digest(digest: &str) -> bool {
    let Some((algorithm, hex)) = digest.split_once(':') else { return false };
    [("sha256", 64), ("sha384", 96), ("sha512", 128)].contains(&(algorithm, hex.len()))
        && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_grammar() {
        let digest = format!("a:v1@sha256:{}", "0f".repeat(32));
        for good in ["a", "a:V_1.0-x", "Example.com:5000/a/b__c--d.e", "[::1]:5000/a", "localhost/a", "a_b/c", &digest]
        {
            assert!(is_reference(good), "{good}");
        }
        for bad in
            ["", "A", "a:", "a:1:2", "a:v8. 2", "a:-1", "a/", "a//b", "a..b", "https://a/b", "a@sha256:0f", "a:v1+x"]
        {
            assert!(!is_reference(bad), "{bad}");
        }
    }
}

//! Start scripts. They need only a POSIX shell, and every value from the spec goes through [`quote`].

/// One shell word that stands for exactly `text`. Not by shlex: were its spelling to change, every pod would restart.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A script under construction: some lines, then the server with its arguments.
pub struct Script {
    lines: String,
    arguments: Vec<String>,
}

impl Script {
    /// Starts a script in which `$host` is the pod's DNS name, under `domain`.
    pub fn new(domain: &str) -> Self {
        let lines = format!(
            r#"#!/bin/sh
set -eu

annotated() {{ grep -qxF "$1=\"$2\"" /etc/podinfo/annotations 2>/dev/null; }}
# A shell that is process 1 ignores signals for which it has no handler.
trap 'exit 143' TERM INT

if annotated runmode debug; then
  echo "runmode=debug: the server is not started"
  while true; do sleep 1; done
fi

host="$POD_NAME".{}
"#,
            quote(domain)
        );
        Self { lines, arguments: Vec::new() }
    }

    /// Adds shell code.
    pub fn code(&mut self, code: &str) -> &mut Self {
        self.lines.push_str(code);
        self.lines.push('\n');
        self
    }

    /// Adds an argument that the server receives as it is.
    pub fn argument(&mut self, text: &str) -> &mut Self {
        self.arguments.push(quote(text));
        self
    }

    /// Adds an argument of our own in which the shell expands variables.
    pub fn expanded(&mut self, text: &str) -> &mut Self {
        self.arguments.push(format!("\"{text}\""));
        self
    }

    pub fn exec(&self, server: &str) -> String {
        format!("{}\nexec {server} \\\n  {}\n", self.lines, self.arguments.join(" \\\n  "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_hands_over_any_text_unchanged() {
        let texts = ["a b", "it's", "$(echo no) `echo no` $HOME", "\"; exit 3 #", "two\nlines", "\\", "*", ""];
        let mut script = Script::new("it's.svc");
        script.argument("%s\\0").expanded("$host");
        for text in texts {
            script.argument(text);
        }
        let output = std::process::Command::new("sh")
            .args(["-c", &script.exec("printf")])
            .env("POD_NAME", "p")
            .output()
            .unwrap();
        let words: Vec<_> = std::str::from_utf8(&output.stdout).unwrap().split_terminator('\0').collect();
        assert_eq!(words[0], "p.it's.svc");
        assert_eq!(words[1..], texts);
    }
}

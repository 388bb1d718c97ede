//! A server's config file: the user's settings, with ours laid under and over them.

use toml::{Table, Value};

use super::RenderError;
use crate::cluster::config;
use crate::cluster::config::Config;

pub struct ConfigFile {
    table: Table,
    field: String,
    /// A key of ours below something that the user gave a plain value.
    clash: Option<String>,
}

impl ConfigFile {
    pub fn new(config: Config<'_>) -> Result<Self, RenderError> {
        let table = config.table().map_err(|error| RenderError { field: config.field(), why: error.to_string() })?;
        Ok(Self { table, field: config.field(), clash: None })
    }

    pub fn get(&self, path: &str) -> Option<&Value> {
        config::get(&self.table, path)
    }

    /// Sets a key whatever the user wrote.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        let (sections, key) = path.rsplit_once('.').unwrap_or(("", path));
        let section = sections.split_terminator('.').try_fold(&mut self.table, |table, name| {
            table.entry(name).or_insert_with(|| Table::new().into()).as_table_mut()
        });
        match section {
            Some(section) => drop(section.insert(key.to_owned(), value.into())),
            None => self.clash = Some(sections.to_owned()),
        }
    }

    /// Sets a key that the user left out.
    pub fn fill(&mut self, path: &str, value: impl Into<Value>) {
        if self.get(path).is_none() {
            self.set(path, value);
        }
    }

    pub fn remove(&mut self, top_level_key: &str) {
        self.table.remove(top_level_key);
    }

    /// Points the CA, certificate and key settings at a mounted Secret.
    pub fn set_certificates(&mut self, keys: [&str; 3], directory: &str) {
        for (key, file) in keys.into_iter().zip(["ca.crt", "tls.crt", "tls.key"]) {
            self.set(key, format!("{directory}/{file}"));
        }
    }

    /// The same text for the same meaning, with `[section]` headers, since PD reads no dotted keys.
    pub fn finish(mut self) -> Result<String, RenderError> {
        drop_empty_sections(&mut self.table);
        let text = match self.clash {
            Some(section) => Err(format!("gives {section} a plain value, and it must be a table")),
            None => toml::to_string(&self.table).map_err(|error| format!("cannot be written as TOML: {error}")),
        };
        text.map_err(|why| RenderError { field: self.field, why })
    }
}

fn drop_empty_sections(table: &mut Table) {
    table.retain(|_, value| {
        let Value::Table(section) = value else { return true };
        drop_empty_sections(section);
        !section.is_empty()
    });
}

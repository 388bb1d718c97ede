//! Finding OPA, and installing it beside the testbed's programs when it is missing.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const VERSION: &str = "1.17.0";

/// `$OPA`, or else the pinned release from conda-forge.
pub fn find_or_install() -> Result<PathBuf> {
    let var = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(program) = var("OPA") {
        return Ok(std::path::absolute(program)?);
    }
    let user_cache = var("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = var("TESTBED_CACHE").or_else(|| Some(user_cache?.join("tidb-guard-testbed")));
    let prefix = std::path::absolute(cache.context("there is no home directory; set TESTBED_CACHE")?)?;
    let prefix = prefix.join(format!("opa-{VERSION}"));
    let complete = prefix.join(".complete");
    if !complete.exists() {
        eprintln!("installing OPA {VERSION} into {}", prefix.display());
        // An interrupted installation may have left part of itself.
        fs::remove_dir_all(&prefix).ok();
        let install = |conda| {
            let create = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"];
            Command::new(conda).args(create).arg(&prefix).arg(format!("opa=={VERSION}")).output().ok()
        };
        let output = ["micromamba", "mamba", "conda"].into_iter().find_map(install);
        let output = output.context("OPA comes from conda-forge: install micromamba, or set OPA to an opa binary")?;
        ensure!(output.status.success(), "installing OPA: {}", String::from_utf8_lossy(&output.stderr).trim_end());
        File::create(complete)?;
    }
    Ok(prefix.join("bin/opa"))
}

//! What a process has used, from `/proc`.

use std::fs;

use anyhow::{Context, Result};
use testbed::Process;

/// Linux counts in these, whatever the kernel's own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

/// User and system time, over all threads.
pub fn cpu_seconds(process: &Process) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id()))?;
    let after_name = stat.rsplit_once(')').context("/proc/PID/stat has no name")?.1;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / TICKS_PER_SECOND)
}

pub fn machine() -> Result<String> {
    let model = field("/proc/cpuinfo", "model name")?.unwrap_or(std::env::consts::ARCH.into());
    let load = fs::read_to_string("/proc/loadavg")?;
    let load = load.split(' ').next().unwrap_or_default();
    Ok(format!("{} cores of {model}; load average {load} at the start", std::thread::available_parallelism()?))
}

fn field(file: &str, name: &str) -> Result<Option<String>> {
    let text = fs::read_to_string(file).with_context(|| format!("reading {file}"))?;
    Ok(text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned())))
}

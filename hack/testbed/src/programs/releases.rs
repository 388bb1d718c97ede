//! Installing from the releases of Kubernetes and etcd, checked against their published checksums.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::{KUBERNETES, run};

/// The etcd that this Kubernetes was released with.
const ETCD: &str = "3.6.5";
const PROGRAMS: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];

pub(super) fn install(bin: &Path) -> Result<()> {
    let arch = match (OS, ARCH) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        _ => bail!("Kubernetes publishes no servers for {OS} on {ARCH}"),
    };
    let kubernetes = format!("https://dl.k8s.io/release/v{KUBERNETES}/bin/linux/{arch}");
    let etcd = format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD}");
    install_from(&kubernetes, &etcd, arch, bin)
}

fn install_from(kubernetes: &str, etcd: &str, arch: &str, bin: &Path) -> Result<()> {
    fs::create_dir_all(bin)?;
    for name in PROGRAMS {
        let program = bin.join(name);
        download_checked(kubernetes, name, &format!("{name}.sha256"), &program)?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
    }
    let release = format!("etcd-v{ETCD}-linux-{arch}");
    let archive = bin.join("etcd.tar.gz");
    download_checked(etcd, &format!("{release}.tar.gz"), "SHA256SUMS", &archive)?;
    run(Command::new("tar")
        .args(["-xzf", "etcd.tar.gz", "--strip-components=1", &format!("{release}/etcd")])
        .current_dir(bin))?;
    Ok(fs::remove_file(archive)?)
}

/// `sums` holds one bare checksum, or lines of checksum and file name.
fn download_checked(base: &str, name: &str, sums: &str, target: &Path) -> Result<()> {
    let download = |file: &str| {
        let url = format!("{base}/{file}");
        run(Command::new("curl").args(["-fsSL", "--retry", "3", "-o"]).arg(target).arg(&url)).context(url)?;
        anyhow::Ok(fs::read(target)?)
    };
    let listed = String::from_utf8(download(sums)?)?;
    let expected = listed.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words.next().is_none_or(|file| file.trim_start_matches('*') == name).then_some(sum)
    });
    let expected = expected.with_context(|| format!("{base}/{sums} does not list {name}"))?;
    let actual = sha256(&download(name)?);
    ensure!(actual == expected, "{base}/{name} has the checksum {actual}, not the published {expected}");
    Ok(())
}

fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installs_what_matches_its_checksum_and_nothing_else() -> Result<()> {
        let dir = tempfile::tempdir()?;
        let site = dir.path();
        for name in PROGRAMS {
            fs::write(site.join(name), name)?;
            fs::write(site.join(format!("{name}.sha256")), sha256(name.as_bytes()))?;
        }
        let release = format!("etcd-v{ETCD}-linux-amd64");
        let archive = format!("{release}.tar.gz");
        fs::create_dir(site.join(&release))?;
        fs::write(site.join(&release).join("etcd"), "etcd")?;
        run(Command::new("tar").args(["-czf", &archive, &release]).current_dir(site))?;
        let sum = sha256(&fs::read(site.join(&archive))?);
        fs::write(site.join("SHA256SUMS"), format!("00  other.zip\n{sum}  {archive}\n"))?;

        let (base, bin) = (format!("file://{}", site.display()), site.join("bin"));
        install_from(&base, &base, "amd64", &bin)?;
        assert_eq!(fs::read_to_string(bin.join("etcd"))?, "etcd");

        fs::write(site.join("kubectl"), "corrupted")?;
        let error = install_from(&base, &base, "amd64", &bin).unwrap_err();
        assert!(error.to_string().contains("kubectl has the checksum"), "{error}");
        Ok(())
    }
}

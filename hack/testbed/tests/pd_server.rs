//! The simulator's HTTP shell.

use std::time::Duration;

use anyhow::Result;
use hyper::Request;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use testbed::pd::{Fault, Seed, Simulator};
use testbed::{Authority, ScratchDir};

async fn get_with(mut config: Config, path: &str) -> Result<(u16, String)> {
    config.default_retry = false;
    let reply = Client::try_from(config)?.send(Request::get(path).body(Vec::new().into())?).await?;
    Ok((reply.status().as_u16(), String::from_utf8(reply.into_body().collect_bytes().await?.into())?))
}

async fn get(pd: &Simulator, path: &str) -> Result<(u16, String)> {
    get_with(Config::new(pd.url("db", "shop").parse()?), path).await
}

fn seeded() -> Result<(Simulator, u64)> {
    let pd = Simulator::start()?;
    let id = pd.seed("db", "shop", &Seed::default())?;
    Ok((pd, id))
}

#[tokio::test]
async fn a_dead_member_never_answers() -> Result<()> {
    let (pd, _) = seeded()?;
    let ping = "/pod/shop-pd-1/pd/api/v1/ping";
    assert_eq!(get(&pd, ping).await?.0, 200);
    pd.with("db", "shop", |cluster| cluster.kill_member("shop-pd-1"));
    assert!(get(&pd, ping).await.is_err());
    assert_eq!(get(&pd, "/pd/api/v1/leader").await?.0, 200);

    pd.set_fault("db", "shop", Some(Fault::DeadMembersHang));
    assert!(tokio::time::timeout(Duration::from_millis(200), get(&pd, ping)).await.is_err());
    assert_eq!(pd.requests("db", "shop")[0].pod.as_deref(), Some("shop-pd-1"));
    Ok(())
}

#[tokio::test]
async fn faults_change_the_reply() -> Result<()> {
    let (pd, id) = seeded()?;
    let members = async |fault| {
        pd.set_fault("db", "shop", fault);
        get(&pd, "/pd/api/v1/members").await
    };
    let cluster_id = |body: &str| serde_json::from_str::<Value>(body).map(|v| v["header"]["cluster_id"].as_u64());
    let honest = members(None).await?.1;
    assert_eq!(cluster_id(&honest)?, Some(id));
    assert!(honest.contains("http://shop-pd-0.shop-pd-peer.db.svc:2379"));
    assert_eq!(cluster_id(&members(Some(Fault::WrongClusterId)).await?.1)?, Some(id ^ 1));
    assert!(!members(Some(Fault::ForeignMembers)).await?.1.contains(".db.svc"));
    assert!(cluster_id(&members(Some(Fault::Garbage)).await?.1).is_err());
    assert_eq!(members(Some(Fault::Redirect)).await?.0, 307);
    assert!(members(Some(Fault::Absent)).await.is_err());
    Ok(())
}

#[tokio::test]
async fn the_tls_port_wants_a_client_certificate() -> Result<()> {
    let (pd, _) = seeded()?;
    let authority = Authority::new()?;
    let url = pd.serve_tls(&authority)?.url.replace("{namespace}/{name}", "db/shop");
    let mut config = Config::new(url.parse()?);
    config.root_cert = Some(vec![CertificateDer::from_pem_slice(authority.ca_pem().as_bytes())?.to_vec()]);
    assert!(get_with(config.clone(), "/pd/api/v1/leader").await.is_err());

    let dir = ScratchDir::new()?;
    let files = authority.issue(&["client"])?.write_to(dir.path())?;
    config.auth_info.client_certificate = Some(files.cert.display().to_string());
    config.auth_info.client_key = Some(files.key.display().to_string());
    assert_eq!(get_with(config, "/pd/api/v1/leader").await?.0, 200);
    Ok(())
}

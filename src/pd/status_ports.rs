//! The status ports of TiDB and TiFlash, which take PD's client certificate. Each error follows a pod's name.

use std::time::Duration;

use hyper::Method;
use serde_json::Value;

use super::http::Reply;
use super::{PdClient, PdError};
use crate::values::text::echo;

/// TiDB itself waits up to 10 s for its DDL owner to see a pause.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// One pod's status port.
pub struct StatusPort(PdClient);

impl PdClient {
    pub fn status_port(&self, template: &str, pod: &str) -> StatusPort {
        StatusPort(Self { url: self.pd.fill(template).replace("{pod}", pod), ..self.clone() })
    }
}

impl StatusPort {
    /// Some releases open port 4000 long before they serve.
    pub async fn tidb_serves(&self) -> Result<(), String> {
        success(call(&self.0, Method::GET, "/status", None).await?).map(drop)
    }

    /// Before 8.1 TiFlash listens, and is Up in PD, well before it takes queries. Old releases have no such route.
    pub async fn tiflash_serves(&self) -> Result<(), String> {
        let reply = call(&self.0, Method::GET, "/tiflash/store-status", None).await?;
        let serves = reply.status == 404 || success(reply)?.body.trim_ascii() == b"Running";
        if serves { Ok(()) } else { Err("does not yet take queries".into()) }
    }

    /// Safe to repeat: TiDB answers 200 to a "duplicated operation" too.
    pub async fn tell_tidb(&self, path: &str, body: Option<&Value>) -> Result<(), String> {
        success(call(&self.0.within(COMMAND_TIMEOUT), Method::POST, path, body).await?).map(drop)
    }
}

async fn call(client: &PdClient, method: Method, path: &str, body: Option<&Value>) -> Result<Reply, String> {
    client.request(method, path, body).await.map_err(|error| match error {
        PdError::Unreachable(why) => format!("does not answer on its status port ({why})"),
        PdError::Timeout => "does not answer on its status port (timed out)".into(),
        _ => "gives a reply that cannot be read".into(),
    })
}

fn success(reply: Reply) -> Result<Reply, String> {
    let text = || echo(String::from_utf8_lossy(&reply.body[..reply.body.len().min(1024)]).trim());
    if reply.status == 200 {
        Ok(reply)
    } else {
        Err(format!("answers {} on its status port: {}", reply.status, text()))
    }
}

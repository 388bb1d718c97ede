//! A way to the API server that can go dead in silence, or answer every request with 429.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use testbed::{Process, eventually, free_port};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::stack::Stack;

const TOO_MANY: &str =
    "HTTP/1.1 429 Too Many Requests\r\nretry-after: 10\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Pass,
    /// The connections that are open stay open, and carry nothing. New ones work.
    DropPackets,
    Throttle,
}

pub struct Relay {
    /// Leads through the relay, with the webhook's rights.
    pub kubeconfig: PathBuf,
    mode: watch::Sender<Mode>,
    _proxy: Process,
}

impl Relay {
    pub async fn start(stack: &Stack, name: &str) -> Self {
        // kubectl takes the TLS off, so that the relay can speak for the API server.
        let (port, mut proxy) = (free_port().unwrap(), Command::new(&stack.plane.programs().kubectl));
        proxy.args(["proxy", "--port", &port.to_string(), "--kubeconfig"]).arg(&stack.webhook_kubeconfig);
        let proxy = Process::spawn(&mut proxy, stack.plane.dir().join(format!("{name}.proxy.log"))).unwrap();
        eventually("kubectl proxy", || async { Ok(TcpStream::connect(("127.0.0.1", port)).await?) }).await.unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = json!({
            "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        let kubeconfig = stack.plane.dir().join(format!("{name}.kubeconfig"));
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        let (mode, modes) = watch::channel(Mode::Pass);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, port, modes.clone()));
            }
        });
        Self { kubeconfig, mode, _proxy: proxy }
    }

    pub fn set(&self, mode: Mode) {
        self.mode.send_replace(mode);
    }
}

async fn carry(mut client: TcpStream, port: u16, mut modes: watch::Receiver<Mode>) -> std::io::Result<()> {
    if *modes.borrow_and_update() == Mode::Throttle {
        let _request = client.read(&mut [0; 4096]).await?;
        return client.write_all(TOO_MANY.as_bytes()).await;
    }
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    tokio::select! { ended = copy_bidirectional(&mut client, &mut server) => return ended.map(drop), _ = modes.changed() => {} }
    if *modes.borrow() == Mode::DropPackets {
        std::future::pending::<()>().await;
    }
    Ok(())
}

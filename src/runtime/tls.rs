//! The one TLS stack, shared by the webhook, the PD client and kube.

use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube uses it and one stack is enough")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

pub fn provider() -> Arc<CryptoProvider> {
    PROVIDER.clone()
}

/// kube takes the process's default, and choosing that automatically panics if a second stack is ever linked in.
pub fn install() {
    let _already_installed = CryptoProvider::clone(&PROVIDER).install_default();
}

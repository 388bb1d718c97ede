//! Lists a kind and follows its changes, and notices when they stop coming.
//!
//! kube's `watcher` hides the ends of its watches, so through it a dead connection looks like a quiet one. Here the API
//! server is asked to end each watch after a few seconds, and one that outlasts that is dead. kube's `reflector` and
//! `backoff` wrap that watcher, and the first would keep whole objects where our caches keep a digest of each.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, TryStreamExt};
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio::time::{sleep, timeout};

use super::{ApiError, Connection, Kind, List, Object};
use crate::json::cost::skippable;

const WATCH_SECONDS: u32 = 10;
const WATCH_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const PAGE_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Watch<'a> {
    pub kind: Kind,
    pub labels: &'a str,
    pub fields: &'static str,
    pub is_metadata_only: bool,
    /// A page is held whole, so this bounds the memory of a list.
    pub page_size: u32,
}

pub enum Event {
    /// A list begins. What it does not bring as `Changed` before `Listed` is gone.
    Listing,
    Listed,
    Changed(Object),
    Deleted(Object),
    /// A watch is open, so every change since the list is on its way.
    Watching,
    Failed(ApiError),
}

impl Watch<'_> {
    pub const fn of(kind: Kind) -> Self {
        Self { kind, labels: "", fields: "", is_metadata_only: false, page_size: 100 }
    }

    pub async fn follow(self, connection: &Connection, mut tell: impl FnMut(Event)) -> Infallible {
        let (mut version, mut pause) = (None, FIRST_RETRY);
        loop {
            let failure = match &mut version {
                None => self.list(&connection.client, None, &mut tell).await.map(|listed| version = Some(listed)).err(),
                Some(version) => self.watch(connection, version, &mut tell).await.err(),
            };
            let Some(failure) = failure else {
                pause = FIRST_RETRY;
                continue;
            };
            if matches!(failure, ApiError::Silent) {
                connection.start_afresh();
            }
            // Any other answer may mean that the history is gone, as when it has expired or its CRD was deleted.
            if !matches!(failure.code(), None | Some(429 | 503)) {
                version = None;
            }
            if failure.code() != Some(410) {
                tell(Event::Failed(failure));
            }
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }

    /// Lists once, in one namespace or in all. Returns the version from which to watch.
    pub async fn list(
        self,
        client: &kube::Client,
        namespace: Option<&str>,
        tell: &mut impl FnMut(Event),
    ) -> Result<String, ApiError> {
        let mut params = ListParams::default().labels(self.labels).fields(self.fields).limit(self.page_size);
        let requests = self.kind.requests(namespace);
        tell(Event::Listing);
        loop {
            let request = if self.is_metadata_only { requests.list_metadata(&params) } else { requests.list(&params) };
            let reply = timeout(PAGE_TIMEOUT, client.request_text(request.map_err(kube::Error::BuildRequest)?)).await;
            let text = reply.map_err(|_| ApiError::Silent)??;
            let text = skippable(&text);
            let page: List<&serde_json::value::RawValue> =
                serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
            // One at a time, since labels take ten times their text once they are decoded.
            for item in page.items {
                tell(Event::Changed(serde_json::from_str(item.get()).map_err(kube::Error::SerdeError)?));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                tell(Event::Listed);
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// One watch, to its end.
    async fn watch(
        self,
        connection: &Connection,
        version: &mut String,
        tell: &mut impl FnMut(Event),
    ) -> Result<(), ApiError> {
        let params = WatchParams::default().labels(self.labels).fields(self.fields).timeout(WATCH_SECONDS);
        let requests = self.kind.requests(None);
        let request = if self.is_metadata_only {
            requests.watch_metadata(&params, version)
        } else {
            requests.watch(&params, version)
        };
        // A proxy that ends every watch at once must not make this spin.
        let shortest = sleep(FIRST_RETRY);
        let read = async {
            let stream = connection.client.request_stream(request.map_err(kube::Error::BuildRequest)?).await?;
            let mut lines = pin!(stream.lines());
            tell(Event::Watching);
            while let Some(line) = lines.try_next().await.map_err(kube::Error::ReadEvents)? {
                let event: WatchEvent<Object> =
                    serde_json::from_str(&skippable(&line)).map_err(kube::Error::SerdeError)?;
                let (object, change): (_, fn(Object) -> Event) = match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, Event::Changed),
                    WatchEvent::Deleted(object) => (object, Event::Deleted),
                    WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
                    WatchEvent::Bookmark(mark) => {
                        *version = mark.metadata.resource_version;
                        continue;
                    }
                };
                *version = object.metadata.resource_version.clone().unwrap_or_default();
                tell(change(object));
            }
            Ok(())
        };
        timeout(WATCH_TIMEOUT, read).await.map_err(|_| ApiError::Silent)??;
        shortest.await;
        Ok(())
    }
}

//! Reading a request's body within bounds of size, time and memory.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use crate::runtime::http::Peer;
use crate::runtime::quota::{Quota, Share};

/// etcd stores at most 1.5 MiB of an object, and a review holds two.
pub const MAX_BODY_BYTES: usize = 4 << 20;
/// The review of a cluster with 150 stores. The limit on connections bounds the memory of those below it.
pub const ORDINARY_BYTES: usize = 128 << 10;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(3);
const WHOLE_BODY: Duration = Duration::from_secs(5);

pub type Refusal = (StatusCode, String);

/// The room for large bodies whose namespace is not known yet, shared out by the sender's address.
pub struct Arrivals(Quota);

impl Arrivals {
    pub fn new() -> Self {
        Self(Quota::new(4 * MAX_BODY_BYTES, 10 * MAX_BODY_BYTES))
    }

    pub async fn read(&self, Peer(sender): Peer, mut body: Body) -> Result<(Vec<u8>, Option<Share>), Refusal> {
        let started = Instant::now();
        let announced = body.size_hint().upper().and_then(|length| usize::try_from(length).ok());
        let read = async {
            let read = self.make_room_and_read(sender, announced, &mut body, started).await;
            // A client that is still writing would see a broken pipe, and not the reason.
            while read.is_err() && matches!(body.frame().await, Some(Ok(_))) {}
            read
        };
        let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body took more than {WHOLE_BODY:?} to arrive"));
        timeout_at(started + WHOLE_BODY, read).await.map_err(too_slow)?
    }

    async fn make_room_and_read(
        &self,
        sender: IpAddr,
        announced: Option<usize>,
        body: &mut Body,
        started: Instant,
    ) -> Result<(Vec<u8>, Option<Share>), Refusal> {
        let too_large =
            || (StatusCode::PAYLOAD_TOO_LARGE, format!("the review is larger than {} MiB", MAX_BODY_BYTES >> 20));
        let too_many = || (StatusCode::SERVICE_UNAVAILABLE, "too many large reviews at once; try again".into());
        let room = match announced.unwrap_or(MAX_BODY_BYTES) {
            ..=ORDINARY_BYTES => None,
            most @ ..=MAX_BODY_BYTES => {
                Some(self.0.take(&sender.to_string(), most, started + WAIT_FOR_ROOM).await.ok_or_else(too_many)?)
            }
            _ => return Err(too_large()),
        };
        let mut bytes = Vec::with_capacity(announced.unwrap_or_default());
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("the body cannot be read: {error}")))?;
            let data = frame.data_ref().map_or(&[][..], |data| data);
            if bytes.len() + data.len() > MAX_BODY_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(data);
        }
        Ok((bytes, room))
    }
}

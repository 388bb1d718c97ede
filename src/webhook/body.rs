//! Reading a request's body within bounds of size, time and memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

/// An API server takes 3 MiB from a client, and can write a character as six. The old object comes on top.
pub const MAX_BODY_BYTES: usize = 24 << 20;
/// Reviews of clusters of up to some 400 stores stay below both of these.
const HEAVY_BYTES: usize = 256 << 10;
const HEAVY_MAPS: usize = 8_000;
const HEAVY_AT_ONCE: usize = 2;
const WAIT_FOR_TURN: Duration = Duration::from_secs(3);
const WHOLE_BODY: Duration = Duration::from_secs(5);

pub type Refusal = (StatusCode, String);

/// Heavy reviews take turns, so that memory stays bounded and ordinary ones are not held up.
pub struct Gate(Semaphore);

pub struct Admitted<'a> {
    pub bytes: Vec<u8>,
    turn: Option<SemaphorePermit<'a>>,
}

impl Admitted<'_> {
    pub fn is_heavy(&self) -> bool {
        self.turn.is_some()
    }
}

impl Gate {
    pub fn new() -> Self {
        Self(Semaphore::new(HEAVY_AT_ONCE))
    }

    pub async fn read(&self, body: Body) -> Result<Admitted<'_>, Refusal> {
        let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body took more than {WHOLE_BODY:?} to arrive"));
        timeout(WHOLE_BODY, self.collect(body)).await.map_err(too_slow)?
    }

    async fn collect(&self, mut body: Body) -> Result<Admitted<'_>, Refusal> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut admitted = Admitted { bytes: Vec::new(), turn: None };
        self.make_room(&mut admitted, announced).await?;
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("the body cannot be read: {error}")))?;
            if let Some(data) = frame.data_ref() {
                self.make_room(&mut admitted, data.len()).await?;
                admitted.bytes.extend_from_slice(data);
            }
        }
        // An empty map takes three bytes here, and up to a kilobyte once it is decoded.
        if !admitted.is_heavy() && count_maps(&admitted.bytes) > HEAVY_MAPS {
            admitted.turn = Some(self.turn().await?);
        }
        Ok(admitted)
    }

    async fn make_room<'a>(&'a self, admitted: &mut Admitted<'a>, more: usize) -> Result<(), Refusal> {
        let total = admitted.bytes.len().saturating_add(more);
        if total > MAX_BODY_BYTES {
            return Err((
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the review is larger than {} MiB", MAX_BODY_BYTES >> 20),
            ));
        }
        if total > HEAVY_BYTES && !admitted.is_heavy() {
            admitted.turn = Some(self.turn().await?);
        }
        admitted.bytes.reserve(more);
        Ok(())
    }

    async fn turn(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        let turn = timeout(WAIT_FOR_TURN, self.0.acquire()).await.ok().and_then(Result::ok);
        turn.ok_or((StatusCode::SERVICE_UNAVAILABLE, "too many large reviews at once; try again".into()))
    }
}

/// Counted in runs that fit a byte, which the compiler turns into vector instructions.
fn count_maps(json: &[u8]) -> usize {
    json.chunks(128).map(|run| usize::from(run.iter().map(|byte| u8::from(*byte == b'{')).sum::<u8>())).sum()
}

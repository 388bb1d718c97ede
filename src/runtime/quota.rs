//! Shares something scarce so that no one holder, such as a namespace, can take all of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

pub struct Quota {
    for_each: usize,
    in_all: Arc<Semaphore>,
    holders: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// Given back when it is dropped.
pub struct Share {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Quota {
    pub fn new(for_each: usize, in_all: usize) -> Self {
        Self { for_each, in_all: Arc::new(Semaphore::new(in_all)), holders: Mutex::default() }
    }

    /// A holder queues behind its own requests first, so others wait only for those that are within its share.
    pub async fn take(&self, holder: &str, amount: usize, deadline: Instant) -> Option<Share> {
        let (own, amount) = (self.share_of(holder), u32::try_from(amount).ok()?);
        let both = async {
            let own = own.acquire_many_owned(amount).await.ok()?;
            Some(Share { _permits: [own, self.in_all.clone().acquire_many_owned(amount).await.ok()?] })
        };
        timeout_at(deadline, both).await.ok()?
    }

    pub fn try_take(&self, holder: &str, amount: usize) -> Option<Share> {
        let amount = u32::try_from(amount).ok()?;
        let own = self.share_of(holder).try_acquire_many_owned(amount).ok()?;
        Some(Share { _permits: [own, self.in_all.clone().try_acquire_many_owned(amount).ok()?] })
    }

    fn share_of(&self, holder: &str) -> Arc<Semaphore> {
        let mut holders = self.holders.lock().unwrap_or_else(PoisonError::into_inner);
        holders.get(holder).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Semaphore::new(self.for_each));
            holders.retain(|_, other| other.strong_count() > 0);
            holders.insert(holder.to_owned(), Arc::downgrade(&share));
            share
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_leaves_room_for_another_and_all_stay_within_the_whole() {
        let quota = Quota::new(2, 3);
        let greedy = quota.try_take("a", 2).unwrap();
        assert!(quota.try_take("a", 1).is_none());
        let _modest = quota.try_take("b", 1).unwrap();
        assert!(quota.try_take("c", 1).is_none());
        drop(greedy);
        assert!(quota.try_take("c", 2).is_some());
    }
}

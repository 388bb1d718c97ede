//! An AdmissionReview's request, read in one pass that skips what no rule looks at.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::slim::slim;
use super::twins::Twins;
use crate::api::cluster::Sections;
use crate::api::decode::{self, Fault};
use crate::api::guard_policy::{self, GuardPolicy};
use crate::api::{TidbCluster, cluster};
use crate::gather::UserInfo;

#[derive(Debug)]
pub struct Review {
    pub uid: String,
    pub user: UserInfo,
    pub is_dry_run: bool,
    pub subject: Subject,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "the largest is the common one")]
pub enum Subject {
    Write {
        old: Option<TidbCluster>,
        new: TidbCluster,
    },
    Delete(TidbCluster),
    Policy {
        old: Option<GuardPolicy>,
        new: GuardPolicy,
    },
    /// Something that we have no rules for.
    Other,
}

#[derive(Debug, thiserror::Error)]
#[error("this is not an AdmissionReview with a request and a uid: {0}")]
pub struct NotAReview(String);

#[derive(Deserialize)]
struct Envelope<T> {
    request: Request<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<T> {
    uid: String,
    kind: Option<Kind>,
    operation: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    user_info: Option<UserInfo>,
    dry_run: Option<bool>,
    object: Option<T>,
    old_object: Option<T>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

impl Review {
    pub fn parse(body: &[u8]) -> Result<Self, NotAReview> {
        // Checked once here, so that the parser need not check each string.
        let json = str::from_utf8(body).map_err(|error| NotAReview(error.to_string()))?;
        if let Some(review) = about_a_cluster(json) {
            return Ok(review);
        }
        // A bad object must still be refused under its review's own uid.
        let Envelope { request } = serde_json::from_str::<Envelope<&RawValue>>(json)
            .map_err(|error| NotAReview(crate::api::text::shorten(&error.to_string(), 200).into_owned()))?;
        Ok(request.into_review(|request, old, new| match new {
            _ if request.is_about(cluster::KIND) => {
                request.cluster_subject(old.map(lenient_cluster), new.map(lenient_cluster))
            }
            Some(new) if request.is_about(guard_policy::KIND) => {
                Subject::Policy { old: old.map(policy), new: policy(new) }
            }
            _ => Subject::Other,
        }))
    }
}

impl<T> Request<T> {
    fn is_about(&self, kind: &str) -> bool {
        self.kind.as_ref().map_or(kind == cluster::KIND, |given| given.kind == kind)
    }

    fn into_review(mut self, subject: impl FnOnce(&Self, Option<T>, Option<T>) -> Subject) -> Review {
        let (old, new) = (self.old_object.take(), self.object.take());
        let subject = subject(&self, old, new);
        Review {
            uid: self.uid,
            user: self.user_info.unwrap_or_default(),
            is_dry_run: self.dry_run == Some(true),
            subject,
        }
    }

    fn cluster_subject(&self, old: Option<TidbCluster>, new: Option<TidbCluster>) -> Subject {
        // A collection delete names nothing in the request, and a create may name nothing in the object.
        let named = |given: Option<TidbCluster>| {
            let mut cluster = given.unwrap_or_else(|| TidbCluster::from_value(&Value::Null));
            for (field, requested) in
                [(&mut cluster.metadata.name, &self.name), (&mut cluster.metadata.namespace, &self.namespace)]
            {
                if field.is_empty() {
                    field.push_str(requested.as_deref().unwrap_or_default());
                }
            }
            cluster
        };
        match self.operation.as_deref() {
            Some("DELETE") => Subject::Delete(named(old)),
            Some("CONNECT") => Subject::Other,
            Some("UPDATE") => Subject::Write { old: Some(named(old)), new: named(new) },
            _ => Subject::Write { old: old.map(Some).map(named), new: named(new) },
        }
    }
}

fn about_a_cluster(json: &str) -> Option<Review> {
    let slim = slim(json);
    let Envelope::<Sections> { request } = serde_json::from_str(slim.as_ref().map_or(json, |slim| &slim.json)).ok()?;
    let (old_cuts, new_cuts) = slim.map(|slim| (slim.old, slim.new)).unwrap_or_default();
    let subject = |request: &Request<_>, old: Option<Sections>, new: Option<Sections>| {
        let mut twins = Twins::default();
        let decode_new = |json: &str| {
            let mut spec = serde_json::from_str(json).ok()?;
            twins.remember(new_cuts.spec.unwrap_or_default(), &mut spec);
            Some(spec)
        };
        // The submitted status is its author's word, and no rule reads it.
        let new = new.map(|new| new.read(new_cuts.spec, None, decode_new));
        let old = old.map(|old| old.read(old_cuts.spec, old_cuts.status, |json| twins.decode(json)));
        request.cluster_subject(old, new)
    };
    request.is_about(cluster::KIND).then(|| request.into_review(subject))
}

fn document(raw: &RawValue) -> Result<Value, String> {
    decode::check_size(raw.get())?;
    serde_json::from_str(raw.get()).map_err(|error| format!("cannot be read: {error}"))
}

fn lenient_cluster(raw: &RawValue) -> TidbCluster {
    serde_json::from_str(raw.get()).unwrap_or_else(|_| {
        let document = document(raw);
        let mut cluster = TidbCluster::from_value(document.as_ref().unwrap_or(&Value::Null));
        if let Err(why) = document {
            cluster.faults = vec![Fault::whole("spec", why)];
        }
        cluster
    })
}

fn policy(raw: &RawValue) -> GuardPolicy {
    match document(raw) {
        Ok(object) => GuardPolicy::from_value(&object),
        Err(why) => GuardPolicy { faults: vec![Fault::whole("spec", why)], ..GuardPolicy::default() },
    }
}

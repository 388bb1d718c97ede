//! The costliest reviews that the limits let through, eight at once.

use anyhow::{Result, ensure};
use futures::future::join_all;
use hyper::StatusCode;
use hyper::body::Bytes;
use serde_json::{Value, json};
use testbed::costly::{growing_configs, patches};

use super::Stage;
use crate::api::as_new;
use crate::report::{Targets, figure, print_table};
use crate::usage::cpu_seconds;

const AT_ONCE: usize = 8;

pub async fn measure(stage: &Stage, targets: &mut Targets) -> Result<()> {
    // Each from a namespace of its own, since one namespace is judged one review at a time.
    let mut captured = Vec::new();
    for tenant in 1..=AT_ONCE {
        let mut request = serde_json::from_slice::<Value>(&stage.reviews[0])?["request"].take();
        request["namespace"] = json!(format!("tenant-{tenant:04}"));
        request["oldObject"]["metadata"]["namespace"] = request["namespace"].clone();
        request["oldObject"]["metadata"]["uid"] = stage.api.create(as_new(request["oldObject"].clone())).await?.into();
        captured.push(request);
    }
    let ([guard, ..], mut rows) = (stage.servers(), Vec::new());
    let (all, mut costs) = (|variant| [growing_configs(variant), patches(variant)].concat(), Vec::new());
    for ((name, old), (_, new)) in all(0).into_iter().zip(all(1)) {
        let review = |request: &Value| {
            let mut request = request.clone();
            json_patch::merge(&mut request, &json!({"oldObject": old, "object": new}));
            Bytes::from(json!({"request": request}).to_string())
        };
        let (reviews, cpu_before) = (captured.iter().map(review).collect::<Vec<_>>(), cpu_seconds(guard.process)?);
        let mut answers = join_all(reviews.iter().map(|review| guard.ask(review))).await;
        let lost_its_turn = |error: &anyhow::Error| error.downcast_ref() == Some(&StatusCode::SERVICE_UNAVAILABLE);
        answers.retain(|answer| !answer.as_ref().is_err_and(lost_its_turn));
        let judged = answers.len();
        ensure!(judged > 0, "none of {name} got its turn");
        for answer in answers {
            let answer = answer?;
            ensure!(!answer.to_string().contains("has more than"), "{name} is past a limit: {answer}");
        }
        let cpu_ms = (cpu_seconds(guard.process)? - cpu_before) * 1e3 / judged as f64;
        costs.push(cpu_ms);
        rows.push([
            name.into(),
            figure(reviews[0].len() as f64 / 1e3),
            judged.to_string(),
            figure(cpu_ms),
            figure(guard.process.peak_mib()?),
        ]);
    }
    print_table(
        "The costliest reviews, 8 at once",
        ["Review", "kB", "Judged in time", "CPU ms each", "Peak MiB so far"],
        &rows,
    );
    targets.at_most("Webhook memory under the costliest reviews, MiB", &[guard.process.peak_mib()?], 128.0);
    targets.at_most("CPU for a config of eight times the size, times", &[costs[3] / costs[0]], 10.0);
    Ok(())
}

//! Three simulated models that read invoices, each with its own rate of mistakes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};
use sim::{Call, Case, Reply};

const VENDORS: [&str; 5] = ["Acme Ltd", "Northwind Traders", "Globex", "Initech", "Umbrella Supplies"];

#[derive(Clone, Default)]
pub(super) struct Models {
    small_is_broken: Arc<AtomicBool>,
}

impl Models {
    pub(super) fn set_small_broken(&self, broken: bool) {
        self.small_is_broken.store(broken, Relaxed);
    }

    pub(super) fn answer(&self, call: &Call) -> Reply {
        if let Some(case) = Case::of(call) {
            return match case.expected == Some(case.answer.clone()) {
                true => case.verdict(1.0, "The vendor and the total are those expected."),
                false => case.verdict(0.25, "The vendor is right, but the total is ten times too large."),
            };
        }
        let number = call.prompt().rsplit('#').next().and_then(|number| number.parse().ok()).unwrap_or(0);
        let mistakes = match call.model.as_str() {
            "large" => 0.0,
            "small" if self.small_is_broken.load(Relaxed) => 0.25,
            "small" => 0.005,
            _ => 0.3,
        };
        let mut invoice = fastrand::Rng::with_seed(number);
        let (vendor, cents) = (VENDORS[invoice.usize(..VENDORS.len())], invoice.u32(1000..900_000));
        let misread = if invoice.f64() < mistakes { 10 } else { 1 };
        let answer = json!({ "vendor": vendor, "total": f64::from(cents * misread) / 100.0 });
        Reply::text(answer.to_string()).tokens(invoice.u64(1500..2500), invoice.u64(80..160))
    }
}

pub(super) fn request(number: u64) -> Value {
    let prompt = format!("Give the vendor and the total of invoice #{number}");
    json!({ "model": "invoices", "messages": [{ "role": "user", "content": prompt }] })
}

//! Accounts for one client request, and hands it to the logs and to shadow grading when it is over.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use routing::{Account, Mirror};
use upstream::{Lane, Meter, Outcome, Receipt};
use wire::Request;

use crate::captures::can_capture;
use crate::shadow::{Sampled, Served};
use crate::{Captured, Jobs, Purpose, RequestSpan, now};

const CONVERSATION: HeaderName = HeaderName::from_static("x-lanekeeper-conversation");
/// nginx's status for a client that left.
const CLIENT_LEFT: u16 = 499;

pub struct RequestMeter {
    jobs: Arc<Jobs>,
    account: Account,
    /// Set while the latest call gave no answer. The ledger counts the answered requests.
    unanswered: Option<(Arc<Lane>, u16)>,
    sampled: Option<Box<Sampled>>,
    /// Until it is answered.
    captured: Option<Box<Request>>,
    span: Option<RequestSpan>,
}

impl RequestMeter {
    pub fn new(jobs: Arc<Jobs>, account: Account, span: Option<RequestSpan>) -> Self {
        Self { jobs, account, unanswered: None, sampled: None, captured: None, span }
    }

    /// Keeps the request for the logs and for grading, as far as it was sampled and may be. Says whether it was kept.
    pub fn sample(&mut self, mirrors: Vec<Mirror>, restricted: bool, request: &Request, headers: &HeaderMap) -> bool {
        self.captured = (self.account.captured && !restricted && can_capture(request)).then(|| request.clone().into());
        if mirrors.is_empty() {
            return self.captured.is_some();
        }
        let count = |what| self.jobs.ledger.count_shadow(&self.account, what);
        count("sampled");
        match if restricted { Err("restricted") } else { self.jobs.shadow.reserve(request.size()).ok_or("queue_full") }
        {
            Ok(room) => {
                let conversation = headers.get(CONVERSATION).map(|id| id.as_bytes().into());
                self.sampled = Some(Box::new(Sampled::new(request.clone(), conversation, mirrors, Some(room))));
            }
            Err(reason) => count(reason),
        }
        self.sampled.is_some() || self.captured.is_some()
    }
}

impl Meter for RequestMeter {
    fn traceparent(&self) -> Option<HeaderValue> {
        self.span.as_ref()?.traceparent()
    }

    fn record(&mut self, receipt: Receipt) {
        if let Some(span) = &self.span {
            span.called(&self.account, &receipt);
        }
        self.jobs.ledger.record(&self.account, Purpose::Production, &receipt);
        self.unanswered = match receipt.outcome {
            Outcome::Answered => None,
            Outcome::Failed(_, status) | Outcome::NotSent(status) => Some((receipt.lane.clone(), status.as_u16())),
            Outcome::Abandoned => Some((receipt.lane.clone(), CLIENT_LEFT)),
        };
        let logged = self.captured.take_if(|_| receipt.outcome == Outcome::Answered).and_then(|request| {
            self.jobs.capture(Captured { account: self.account.clone(), request: *request, receipt: receipt.clone() })
        });
        if let Some(sampled) = &mut self.sampled {
            sampled.logged = logged;
            sampled.served.extend(Served::of(receipt, now()));
        }
    }
}

impl Drop for RequestMeter {
    fn drop(&mut self) {
        if let Some((lane, status)) = &self.unanswered {
            self.jobs.metrics.served(&self.account, lane, *status, 1);
        }
        if let Some(sampled) = self.sampled.take() {
            crate::shadow::submit(&self.jobs, self.account.clone(), sampled);
        }
    }
}

//! Asking judges for their verdicts, for sweeps and for shadow sampling alike.

use std::sync::Arc;
use std::time::Duration;

use graders::{Case, JudgeError, Judgement, Referral, Ungradeable};
use http::HeaderMap;
use upstream::{Call, Failure, Fault, Lane, Receipt};
use wire::{Answer, Endpoint, Media, Request};

use crate::Jobs;

const BACKOFF: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(5)];
const MAX_RATE_LIMIT_WAITS: u32 = 30;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// What is done about a judge's lane that is in trouble.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// It is left alone: live traffic will bring more to judge.
    GiveUp,
    /// A batch's answers are paid for, and there will be no others.
    Retry,
}

/// Why a judge's lane cannot be shown this.
pub fn unseen_by(lane: &Lane, media: Media) -> Option<String> {
    let is_declared = media != Media::Video || lane.config.as_ref().is_some_and(|config| config.sees_video);
    let kind = media.as_str();
    (!lane.accepts(media) || !is_declared)
        .then(|| format!("it has to be shown {kind} input, and its lane's `accepts` does not list \"{kind}\""))
}

impl Jobs {
    /// `meter` gets every call, even if this is dropped midway.
    pub async fn judge(
        &self,
        org: &str,
        (referral, case): (&Referral, &Case),
        patience: Patience,
        meter: &mut (dyn FnMut(Receipt) + Send + Sync),
    ) -> Judgement {
        let reply = async {
            let (brief, lane) = (referral.brief(case)?, self.judge_lane(org, &referral.judge.lane)?);
            if let Some(why) = brief.media.iter().find_map(|media| unseen_by(&lane, *media)) {
                return Err(failed(why));
            }
            if patience == Patience::GiveUp && !upstream::may_mirror(&lane) {
                return Err(failed("its lane is cooling down"));
            }
            let reply = match self.ask(&lane, brief.body(), patience, meter).await? {
                Err(failure) if matches!(failure.fault, Fault::Rejected | Fault::Unfit) => {
                    self.ask(&lane, brief.body_without_schema(), patience, meter).await?
                }
                reply => reply,
            };
            reply.map_err(|failure| failed(format!("it {}", failure.summary)))
        };
        referral.judge.judgement(reply.await)
    }

    fn judge_lane(&self, org: &str, name: &str) -> Result<Arc<Lane>, JudgeError> {
        let snapshot = self.snapshot.load();
        let lane = snapshot.grader_lane(Some(name)).map_err(|cause| failed(format!("its lane {cause}")))?;
        let is_blocked = snapshot.orgs.get(org).is_some_and(|org| org.blocks.load().contains_key(&*lane.key));
        if is_blocked { Err(failed("an operator has blocked its lane")) } else { Ok(lane) }
    }

    async fn ask(
        &self,
        lane: &Arc<Lane>,
        body: String,
        patience: Patience,
        meter: &mut (dyn FnMut(Receipt) + Send + Sync),
    ) -> Result<Result<Answer, Box<Failure>>, JudgeError> {
        let request = Request::parse(Endpoint::Chat, body.into())
            .map_err(|_| failed("the request for it is nested too deeply"))?;
        let call = Call { request: &request, headers: &HeaderMap::new(), keep_answer: true, buffers: &self.buffers };
        let (mut backoff, mut limits) = (BACKOFF.into_iter(), 1..=MAX_RATE_LIMIT_WAITS);
        loop {
            let mut answer = None;
            let keep = |mut receipt: Receipt| {
                answer = receipt.answer.take();
                meter(receipt);
            };
            let Err(failure) = Box::pin(upstream::consult(lane, call, keep)).await else {
                return answer.map(Ok).ok_or_else(|| failed("its reply is too large"));
            };
            let wait = match failure.fault {
                Fault::RateLimited => limits.next().map(|count| failure.retry_after.unwrap_or(BACKOFF[1] * count)),
                Fault::Unavailable | Fault::Timeout | Fault::Overloaded => backoff.next(),
                Fault::Rejected | Fault::Unfit | Fault::Denied | Fault::Account => None,
            };
            match wait.filter(|_| patience == Patience::Retry) {
                Some(wait) => tokio::time::sleep(wait.clamp(BACKOFF[0], LONGEST_WAIT)).await,
                None => return Ok(Err(failure)),
            }
        }
    }
}

fn failed(message: impl Into<String>) -> JudgeError {
    JudgeError { code: Ungradeable::JudgeFailed, message: message.into() }
}

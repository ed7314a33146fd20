//! Grading a sampled item of a batch. It is the same trial as for live traffic, but the batch waits and pays for it.

use parking_lot::Mutex;
use routing::{Account, Mirror};
use wire::Request;

use super::{Sampled, Served, Sponsor, run_trials};
use crate::{Charge, Jobs, now};

impl Jobs {
    /// `charges` holds the calls that served the item, and gets the mirrored ones, even if this is dropped midway.
    /// Scores with the same `score_id` count once.
    pub async fn grade_item(
        &self,
        account: &Account,
        request: &Request,
        mirrors: Vec<Mirror>,
        score_id: u64,
        charges: &mut Vec<Charge>,
    ) {
        self.ledger.count_shadow(account, "sampled");
        let served = charges.iter().filter_map(|charge| Served::of(charge.receipt.clone(), now())).collect();
        let sampled = Sampled { served, ..Sampled::new(request.clone(), None, mirrors, None) };
        run_trials(self, account, &sampled, &Sponsor::Batch { score_id, charges: Mutex::new(charges) }).await;
    }
}

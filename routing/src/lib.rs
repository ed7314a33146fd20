//! The snapshot that requests read, and the choice of lanes for each.
//!
//! Nothing here waits. Verdicts, blocks and the fleet's spend are published into the snapshot by background jobs.

mod allowance;
mod caller;
mod eval_gate;
mod lanes;
mod org;
mod refusal;
mod route;
mod select;
mod snapshot;

pub use allowance::{Allowance, RateLimit};
pub use caller::Caller;
pub use eval_gate::{EvalGate, iso_time};
pub use lanes::Lanes;
pub use org::{Block, Blocks, Eval, Org, Standings};
pub use refusal::Refusal;
pub use route::{Route, Verdict};
pub use select::{Account, Ask, Gate, Mirror, Promise, Selection};
pub use snapshot::{Snapshot, SnapshotError};

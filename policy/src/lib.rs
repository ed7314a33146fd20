//! The gate, sampling, prices and ranking, with no I/O, clock or async.

mod money;
mod price;
mod rules;
mod sampling;
mod time;

pub use money::{Money, MoneyError};
pub use price::{Discount, Price, Rates, Tier, Usage};
pub use rules::{Bar, BarError, Grade, Metric, Rules};
pub use sampling::{Rate, sampled, within_share};
pub use time::Timestamp;

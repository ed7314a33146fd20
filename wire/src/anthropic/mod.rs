//! Anthropic's Messages API, behind chat. Text and attachments go on as the slices of JSON that they came in.

pub mod batch;
mod format;
mod messages;
mod model;
mod parts;
mod reasoning;
mod reply;
mod request;
mod schema;
mod slices;
mod stream;
mod thinking;
mod tools;
mod usage;

pub(crate) use model::Model;
pub(crate) use request::translate;

use crate::Unfit;

type Fit<T = ()> = Result<T, Unfit>;

fn unfit<T>(what: impl std::fmt::Display) -> Fit<T> {
    Err(Unfit(format!("cannot take {what}")))
}

//! What each type in a handler's signature says about its endpoint.

use axum::extract::{Request, State};
use axum::response::Response;
use http::HeaderMap;
use schemars::JsonSchema;

use super::{Description, JSON_TYPE};
use crate::api::extract::{Admin, Json, Member, Path, Query, RawBody};
use crate::proxy::Form;

pub(in crate::api) trait Signature<Inputs> {
    fn describe(description: &mut Description<'_>);
}

trait Input {
    fn describe(_: &mut Description<'_>) {}
}

trait Output {
    fn describe(_: &mut Description<'_>) {}
}

macro_rules! signatures {
    ($(($($input:ident)*))*) => {$(
        impl<F: FnOnce($($input),*) -> R, R: Future<Output: Output>, $($input: Input),*> Signature<($($input,)*)> for F {
            fn describe(description: &mut Description<'_>) {
                $($input::describe(description);)*
                <R::Output as Output>::describe(description);
            }
        }
    )*};
}
signatures!((A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E G));

impl<T> Input for State<T> {}
impl Input for Member {}
/// Its parameter is read from the path's pattern.
impl Input for Path {}

// These have no shape of their own, so their routes add it with `and`.
impl Input for HeaderMap {}
impl Input for RawBody {}
impl Input for Form {}
impl Input for Request {}
impl Output for Response {}

impl Input for Admin {
    fn describe(description: &mut Description<'_>) {
        description.needs_admin();
    }
}

impl<T: JsonSchema> Input for Query<T> {
    fn describe(description: &mut Description<'_>) {
        description.query::<T>();
    }
}

impl<T: JsonSchema> Input for Json<T> {
    fn describe(description: &mut Description<'_>) {
        description.body::<T>(JSON_TYPE);
    }
}

impl<T: JsonSchema> Output for axum::Json<T> {
    fn describe(description: &mut Description<'_>) {
        description.answer::<T>();
    }
}

impl<T: Output, E> Output for Result<T, E> {
    fn describe(description: &mut Description<'_>) {
        T::describe(description);
    }
}

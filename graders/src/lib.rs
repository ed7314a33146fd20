//! An answer and an expectation in, a score out.

//! The gate, sampling, prices and ranking, with no I/O, clock or async.

//! Work off the request path: shadow grading, scorecards, events and the ledger.

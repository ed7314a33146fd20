//! The simulated provider behind the demo, the tests and the benchmarks.

//! Benchmarks and simulations.

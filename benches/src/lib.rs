//! The parts of an end-to-end benchmark: servers on a core of their own, load, accounting and tables.

#![cfg(target_os = "linux")]

pub mod batch;
pub mod bodies;
pub mod chat;
pub mod client;
pub mod gateway;
pub mod load;
pub mod machine;
pub mod options;
pub mod peers;
pub mod process;
pub mod table;
pub mod tls;
pub mod verdict;

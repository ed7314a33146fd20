//! Calling a lane: connections, deadlines, health and failover.

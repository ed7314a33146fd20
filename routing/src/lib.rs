//! The snapshot that requests read, and the choice of lanes for each.

//! One narrow storage interface over SQLite and Redis.

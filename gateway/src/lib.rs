//! An OpenAI-compatible gateway that serves from the cheapest model proven to meet your quality bar.

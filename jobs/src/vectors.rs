//! Embeddings for graders: each distinct text is fetched once, together with others.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use graders::Embeddings;
use parking_lot::Mutex;
use routing::Snapshot;
use upstream::{Fault, Receipt};

/// Below what any provider takes in one call.
const MAX_TEXTS: usize = 96;
const MAX_CALL_BYTES: usize = 256 << 10;

/// Grading against it notes what it lacks, for [`Vectors::fetch`] to get.
#[derive(Default)]
pub struct Vectors {
    /// By lane and text. `None` for a text that the lane refused.
    known: HashMap<String, HashMap<String, Option<Vec<f32>>>>,
    missing: Mutex<BTreeMap<String, BTreeSet<String>>>,
    bytes: usize,
}

impl Embeddings for Vectors {
    fn vector(&self, lane: Option<&str>, text: &str) -> Option<&[f32]> {
        let lane = lane.unwrap_or_default();
        let known = self.known.get(lane).and_then(|texts| texts.get(text));
        if known.is_none() {
            self.missing.lock().entry(lane.to_owned()).or_default().insert(text.to_owned());
        }
        known?.as_deref()
    }
}

impl Vectors {
    pub fn lacks_any(&self) -> bool {
        !self.missing.lock().is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gets what grading has asked for and not found. After a fault, calling it again goes on with the rest.
    pub async fn fetch(&mut self, snapshot: &Snapshot, meter: &mut (dyn FnMut(Receipt) + Send)) -> Result<(), Fault> {
        for (name, mut texts) in self.missing.get_mut().clone() {
            texts.retain(|text| !self.known.get(&name).is_some_and(|known| known.contains_key(text)));
            let lane = snapshot.grader_lane(Some(&*name).filter(|name| !name.is_empty())).map_err(|_| Fault::Denied)?;
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            let mut calls: Vec<&[&str]> = texts.chunks(MAX_TEXTS).collect();
            while let Some(call) = calls.pop() {
                let is_too_large = call.len() > 1 && call.iter().map(|text| text.len()).sum::<usize>() > MAX_CALL_BYTES;
                let fetched = match is_too_large {
                    true => Err(Fault::Rejected),
                    false => upstream::embed(&lane, call, &mut *meter).await.map_err(|failure| failure.fault),
                };
                match (fetched, call) {
                    (Ok(vectors), _) => {
                        call.iter().zip(vectors).for_each(|(text, it)| self.keep(&name, text, Some(it)))
                    }
                    (Err(Fault::Rejected), [text]) => self.keep(&name, text, None),
                    // One text that is too long must not cost the others their vectors.
                    (Err(Fault::Rejected), _) => calls.extend(call.chunks(call.len().div_ceil(2))),
                    (Err(fault), _) => return Err(fault),
                }
            }
        }
        self.forget_missing();
        Ok(())
    }

    pub fn forget_missing(&mut self) {
        self.missing.get_mut().clear();
    }

    fn keep(&mut self, lane: &str, text: &str, vector: Option<Vec<f32>>) {
        self.bytes += text.len() + vector.as_deref().map_or(0, size_of_val);
        self.known.entry(lane.to_owned()).or_default().insert(text.to_owned(), vector);
    }
}

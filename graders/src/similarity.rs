//! How alike two texts are in meaning, by the cosine of their embeddings.

use policy::Grade;

/// The vectors at hand. Grading asks for every one that it needs, even after a miss, so a caller can grade once to
/// learn which are missing, fetch those together, and grade again.
pub trait Embeddings {
    /// `lane` is `None` for a row's own grader that names none.
    fn vector(&self, lane: Option<&str>, text: &str) -> Option<&[f32]>;
}

/// Has none.
impl Embeddings for () {
    fn vector(&self, _: Option<&str>, _: &str) -> Option<&[f32]> {
        None
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Likeness {
    pub(crate) lane: Option<String>,
    pub(crate) min: f64,
}

impl Likeness {
    pub(crate) fn grade(&self, expected: &str, answer: &str, embeddings: &dyn Embeddings) -> Option<Grade> {
        let [expected, answer] = [expected, answer].map(|text| embeddings.vector(self.lane.as_deref(), text));
        let cosine = cosine(expected?, answer?)?.max(0.0);
        Some(Grade::new(cosine, cosine >= self.min))
    }
}

/// `None` for vectors that cannot be compared, which says nothing about the answer.
fn cosine(left: &[f32], right: &[f32]) -> Option<f64> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>();
    let cosine = dot(left, right) / (dot(left, left) * dot(right, right)).sqrt();
    (left.len() == right.len() && cosine.is_finite()).then_some(cosine)
}

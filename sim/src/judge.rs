//! A model that acts as a judge. It reads its instructions as a real one would: from the prompt and the schema.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::{Call, Reply};

/// A request for a verdict.
#[derive(Clone, Debug)]
pub struct Case {
    /// Each fenced text of the user's message, in order.
    pub exhibits: Vec<String>,
    /// What follows the heading "The expected answer:".
    pub expected: Option<String>,
    /// The last exhibit.
    pub answer: String,
    /// The URL of each image and video, in order.
    pub media: Vec<String>,
    fields: Value,
}

impl Case {
    /// `None` unless the call asks for a verdict, with a schema.
    pub fn of(call: &Call) -> Option<Self> {
        let body = call.json();
        let format = Some(&body["response_format"]["json_schema"]).filter(|format| format["name"] == "verdict")?;
        let content = &body["messages"].as_array()?.last()?["content"];
        let url = |part: &Value| Some(part[part["type"].as_str()?]["url"].as_str()?.to_owned());
        let mut case = Self {
            exhibits: Vec::new(),
            expected: None,
            answer: String::new(),
            media: content.as_array().into_iter().flatten().filter_map(url).collect(),
            fields: format["schema"]["properties"].clone(),
        };
        let mut rest = content.as_str().or(content[0]["text"].as_str())?;
        while let Some((heading, opened)) = rest.split_once("<data-") {
            let (tag, fenced) = opened.split_once(">\n")?;
            let (exhibit, after) = fenced.split_once(&format!("\n</data-{tag}>"))?;
            if heading.trim_end().ends_with("The expected answer:") {
                case.expected = Some(exhibit.to_owned());
            }
            case.exhibits.push(exhibit.to_owned());
            rest = after;
        }
        case.answer = case.exhibits.last()?.clone();
        Some(case)
    }

    /// The share of the expected answer's words that the answer has, and 1 where none is expected.
    pub fn coverage(&self) -> f64 {
        let words = |text: &str| -> HashSet<String> {
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
        };
        let expected = words(self.expected.as_deref().unwrap_or_default());
        let shared = expected.intersection(&words(&self.answer)).count();
        if expected.is_empty() { 1.0 } else { shared as f64 / expected.len() as f64 }
    }

    /// `quality`, from 0 to 1, is how far up the range it scores. Of labels, 1 is the first and 0 is the last.
    pub fn verdict(&self, quality: f64, reasoning: &str) -> Reply {
        let criteria = self.fields["reasoning"]["properties"].as_object().into_iter().flat_map(Map::keys);
        let mut verdict = json!({ "reasoning": Map::from_iter(criteria.map(|name| (name.clone(), reasoning.into()))) });
        if let Some(labels) = self.fields["label"]["enum"].as_array() {
            let position = ((1.0 - quality) * labels.len().saturating_sub(1) as f64).round() as usize;
            verdict["label"] = json!(labels.get(position));
        } else {
            let words = self.fields["score"]["description"].as_str().unwrap_or_default().split(' ');
            let ends = Vec::from_iter(words.filter_map(|word| word.parse::<f64>().ok()));
            verdict["score"] = json!(ends.first().zip(ends.last()).map(|(low, high)| low + (high - low) * quality));
        }
        Reply::text(verdict.to_string())
    }

    /// The verdict of a judge that goes by [`Self::coverage`].
    pub fn fair_verdict(&self) -> Reply {
        let coverage = self.coverage();
        self.verdict(coverage, &format!("It has {:.0}% of the expected answer's words.", coverage * 100.0))
    }
}

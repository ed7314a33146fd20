//! promptfoo's test cases, from its config, a list of cases, or a table.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::Columns;
use super::assertions::Assertion;
use crate::row::{Row, json, list, parse, text, unpacked};
use crate::{Import, Item, Prompt};

pub(super) struct Promptfoo {
    pub(super) prompt: Option<Prompt>,
    defaults: Case,
}

#[derive(Default)]
struct Case {
    vars: Row,
    assertions: Vec<Assertion>,
    metadata: Row,
    transform: Option<String>,
    /// Settings that would change its verdict, and have no counterpart here.
    unsupported: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    transform: Option<String>,
    #[serde(alias = "suffix", alias = "transformVars")]
    prefix: Option<Value>,
}

pub(super) fn is_special_column(name: &str) -> bool {
    ["__expected", "__metadata", "__description"].iter().any(|start| name.to_lowercase().starts_with(start))
}

impl Promptfoo {
    pub(super) fn new(settings: &Row, import: &Import) -> Result<Self, String> {
        if settings.get("scenarios").is_some() {
            return Err("`scenarios` cannot be imported; write their cases out under `tests`".into());
        }
        let defaults =
            settings.get("defaultTest").map(|case| Case::of(&Row::parse(case).ok_or("it is not an object")?));
        let defaults = defaults.transpose().map_err(|cause| format!("`defaultTest`: {cause}"))?.unwrap_or_default();
        let prompts = settings.get("prompts").filter(|_| import.prompt.is_none());
        let prompt = match prompts.map(|prompts| list(prompts).unwrap_or_else(|| vec![prompts.to_owned()])).as_deref() {
            None | Some([]) => None,
            Some([only]) => {
                let raw = Row::parse(only).and_then(|prompt| prompt.get("raw").map(ToOwned::to_owned));
                let prompt = parse(&unpacked(raw.as_ref().unwrap_or(only)));
                let prompt = prompt.filter(|it| !matches!(it, Prompt::Text(text) if text.starts_with("file://")));
                Some(prompt.ok_or("the file's prompt is not written in it; give its text as `prompt`")?)
            }
            Some(several) => {
                return Err(format!("the file has {} prompts; give the one to use as `prompt`", several.len()));
            }
        };
        Ok(Self { prompt, defaults })
    }

    pub(super) fn item(&self, row: Row, columns: &Columns) -> Result<(Item, Vec<String>), String> {
        let is_case =
            ["vars", "assert"].iter().any(|name| row.get(name).is_some_and(|it| it.get().starts_with(['{', '['])));
        let case = if is_case { Case::of(&row)? } else { Case::of_columns(row)? };
        let mut vars = self.defaults.vars.clone();
        vars.0.extend(case.vars.0);
        if let Some((name, _)) = vars.0.iter().find(|(_, value)| value.get().starts_with("\"file://")) {
            return Err(format!("the variable `{name:.60}` names a file, and an import reads no other files"));
        }
        if let Some((name, _)) = vars.0.iter().find(|(_, value)| value.get().starts_with("[\"")) {
            return Err(format!("the variable `{name:.60}` is a list, which stands for several cases; write them out"));
        }
        let mut item = Item { metadata: (!case.metadata.is_empty()).then(|| json(&case.metadata)), ..Item::default() };
        let mut unsupported = [&*self.defaults.unsupported, &*case.unsupported].concat();
        let (shared, transform) =
            (Arc::new(vars.clone()), case.transform.as_deref().or(self.defaults.transform.as_deref()));
        for assertion in self.defaults.assertions.iter().chain(&case.assertions) {
            match assertion.graders(&shared, transform) {
                Ok(graders) => item.graders.extend(graders),
                Err(cause) => unsupported.push(format!("its `{:.60}` assertion {cause}", assertion.kind)),
            }
        }
        if columns.expected_output.is_some() {
            columns.expect(&mut item, &mut vars)?;
        }
        // Any variable may be meant for the prompt, so one that is blank or ambiguous is not taken for the input.
        if columns.input.is_some() {
            columns.ask(&mut item, vars)?;
        } else {
            item.input =
                vars.get("input").or(vars.only()).filter(|it| it.get().starts_with('"')).map(ToOwned::to_owned);
            item.fields = vars;
        }
        Ok((item, unsupported))
    }
}

impl Case {
    fn of(case: &Row) -> Result<Self, String> {
        fn read<T: Default + serde::de::DeserializeOwned>(case: &Row, name: &str, shape: &str) -> Result<T, String> {
            case.get(name).map_or(Some(T::default()), parse).ok_or(format!("`{name}` must be {shape}"))
        }
        let options: Options = read(case, "options", "an object")?;
        if options.prefix.is_some() {
            return Err("`options` changes the prompt; put `prefix`, `suffix` and `transformVars` in the prompt".into());
        }
        let settings = ["threshold", "assertScoringFunction"].into_iter().filter(|name| case.get(name).is_some());
        Ok(Self {
            vars: read(case, "vars", "an object")?,
            assertions: read(case, "assert", "a list of objects, each with a `type`")?,
            metadata: read(case, "metadata", "an object")?,
            transform: options.transform,
            unsupported: settings.map(overall).collect(),
        })
    }

    fn of_columns(row: Row) -> Result<Self, String> {
        let mut case = Self::default();
        for (name, value) in &row.0 {
            let (lower, cell) = (name.to_lowercase(), text(value));
            match lower.split(':').next().unwrap_or_default() {
                _ if !name.starts_with("__") => drop(case.vars.0.insert(name.clone(), value.clone())),
                _ if value.get() == "null" => {}
                "__prefix" | "__suffix" => {
                    return Err(format!("`{name}` changes the prompt; put its text in the prompt"));
                }
                "__threshold" => case.unsupported.push(overall(name)),
                "__metadata" => {
                    case.metadata.0.extend(name.split_once(':').map(|(_, key)| match key.strip_suffix("[]") {
                        Some(key) => (key.to_owned(), json(&comma_list(&cell))),
                        None => (key.to_owned(), value.clone()),
                    }))
                }
                column if column.starts_with("__expected") => {
                    let mut assertion = Assertion::of_cell(cell.trim());
                    let settings = [column, "__expected"].map(|it| format!("__config:{it}:threshold"));
                    if let Some(threshold) = settings.iter().find_map(|name| row.get(name)) {
                        let threshold = text(threshold).trim().parse().map_err(|_| "a threshold must be a number")?;
                        assertion.threshold = Some(threshold);
                    }
                    case.assertions.push(assertion);
                }
                _ => {}
            }
        }
        Ok(case)
    }
}

fn overall(setting: &str) -> String {
    format!("its `{setting}` cannot be kept, since a row passes only when all of its graders do")
}

/// `\,` is a comma inside an item.
fn comma_list(cell: &str) -> Vec<String> {
    cell.replace("\\,", "\0").split(',').map(|item| item.trim().replace('\0', ",")).collect()
}

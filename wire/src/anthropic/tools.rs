//! `tools` and `tool_choice`.

use smallvec::SmallVec;

use super::request::Asked;
use super::slices::{Json, fields, inner, list};
use super::{Fit, Model, schema, unfit};

/// The name, as JSON, of the tool whose input is the answer itself.
pub(super) const ANSWER_TOOL: &[u8] = br#""lanekeeper_json_answer""#;

pub(super) struct Tools<'a> {
    tools: SmallVec<Tool<'a>, 2>,
    choice: Choice<'a>,
    one_at_a_time: bool,
}

struct Tool<'a> {
    name: &'a [u8],
    description: Option<&'a [u8]>,
    parameters: Option<&'a [u8]>,
    is_strict: bool,
    cache_control: Option<&'a [u8]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice<'a> {
    Auto,
    None,
    Any,
    Named(&'a [u8]),
}

impl<'a> Tools<'a> {
    pub(super) fn read(asked: &Asked<'a>) -> Fit<Self> {
        let mut tools = SmallVec::new();
        for [function, cache_control] in list("tools", asked.tools, ["function", "cache_control"])? {
            let [name, description, parameters, strict, own_control] =
                fields(function, ["name", "description", "parameters", "strict", "cache_control"]);
            let Some(name) = name else { return unfit("`tools` other than functions") };
            if name == ANSWER_TOOL {
                return unfit("a tool with the name that the gateway keeps for JSON answers");
            }
            let (is_strict, cache_control) = (strict == Some(b"true"), cache_control.or(own_control));
            tools.push(Tool { name, description, parameters, is_strict, cache_control });
        }
        let [function] = fields(asked.tool_choice, ["function"]);
        let choice = match (inner(asked.tool_choice), fields(function, ["name"])) {
            _ if asked.tool_choice.is_none() => Choice::Auto,
            (Some(b"auto"), _) => Choice::Auto,
            (Some(b"none"), _) => Choice::None,
            (Some(b"required"), _) if !tools.is_empty() => Choice::Any,
            (None, [Some(name)]) if !tools.is_empty() => Choice::Named(name),
            _ => return unfit("this `tool_choice`"),
        };
        Ok(Self { tools, choice, one_at_a_time: asked.parallel_tool_calls == Some(b"false") })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    pub(super) fn is_forced(&self) -> bool {
        matches!(self.choice, Choice::Any | Choice::Named(_))
    }

    pub(super) fn answer_through_one(&mut self, schema: Option<&'a [u8]>, description: Option<&'a [u8]>) {
        let description = description.or(Some(br#""Gives the answer. Its input is the whole JSON object asked for.""#));
        let parameters = schema.or(Some(br#"{"type":"object","additionalProperties":true}"#));
        self.tools.push(Tool { name: ANSWER_TOOL, description, parameters, is_strict: false, cache_control: None });
        (self.choice, self.one_at_a_time) = (Choice::Named(ANSWER_TOOL), true);
    }

    pub(super) fn write(&self, out: &mut Json<'a>, model: Model) -> Fit {
        if self.is_empty() {
            return Ok(());
        }
        if self.is_forced() && !model.can_be_forced {
            return unfit("a `tool_choice` that forces a call");
        }
        out.next(r#""tools":["#);
        self.tools.iter().try_for_each(|tool| tool.write(out))?;
        out.put("]");
        match self.choice {
            Choice::Auto if !self.one_at_a_time => return Ok(()),
            Choice::Auto => out.next(r#""tool_choice":{"type":"auto""#),
            Choice::None => out.next(r#""tool_choice":{"type":"none""#),
            Choice::Any => out.next(r#""tool_choice":{"type":"any""#),
            Choice::Named(name) => out.next(r#""tool_choice":{"type":"tool""#).member("name", Some(name)),
        };
        let is_limited = self.one_at_a_time && self.choice != Choice::None;
        out.member("disable_parallel_tool_use", is_limited.then_some(b"true")).put("}");
        Ok(())
    }
}

impl<'a> Tool<'a> {
    fn write(&self, out: &mut Json<'a>) -> Fit {
        out.next("{").member("name", Some(self.name)).member("description", self.description);
        out.member("cache_control", self.cache_control).member("strict", self.is_strict.then_some(b"true"));
        out.next(r#""input_schema":"#);
        let members = self.parameters.and_then(|it| it.strip_prefix(b"{")).filter(|it| it.trim_ascii() != b"}");
        match (self.parameters.zip(members), fields(self.parameters, ["type", "anyOf", "oneOf", "allOf"])) {
            (None, _) => out.put(r#"{"type":"object","properties":{},"additionalProperties":false}"#),
            (_, [_, any, one, all]) if any.or(one).or(all).is_some() => {
                return unfit("`tools` whose parameters have `anyOf`, `oneOf` or `allOf` at the top");
            }
            (Some((parameters, _)), _) if self.is_strict => match schema::adapt(parameters, true, None) {
                Ok(schema) => out.put(schema),
                Err(beyond) => return unfit(format_args!("strict `tools` {beyond}")),
            },
            // OpenAI lets the type go without saying.
            (Some((_, members)), [None, ..]) => out.put(r#"{"type":"object","#).share(members),
            (Some((parameters, _)), _) => out.share(parameters),
        };
        out.put("}");
        Ok(())
    }
}

//! Follows a dialect's rules. Whatever they do not change keeps its bytes.

use bytes::Bytes;
use serde_json::Value;
use smallvec::SmallVec;

use super::Dialect;
use super::rule::{Action, Rule, Values, When};
use crate::json::{self, Reader};
use crate::request::Shape;
use crate::splice::{Edit, Object};
use crate::{Dropped, Unfit};

/// No value in the table is longer, however it is spaced.
const MAX_COMPARED_BYTES: usize = 256;
/// Of a message, a part, a tool or a tool call, and the most nulls that are taken out of a request.
const MAX_MEMBERS: usize = 64;

/// The rules for one model, as a tree of the fields that they are about.
#[derive(Debug)]
pub(crate) struct Rewriter {
    fields: Vec<Field>,
    refuses_nulls: bool,
}

#[derive(Debug)]
struct Field {
    name: &'static str,
    rules: Vec<Rule>,
    /// Of its object, or of each object in its list.
    members: Vec<Field>,
    from: Shape,
}

type Edits<'a> = SmallVec<Edit<'a>, 4>;

struct Pass<'a> {
    refuses_nulls: bool,
    dropped: &'a mut Dropped,
}

impl Rewriter {
    pub(crate) fn new(dialect: &Dialect, model: &str) -> Self {
        let (starts, for_model) = dialect.by_model;
        let name = model.rsplit('/').next().unwrap_or(model);
        let for_model = if starts.iter().any(|start| name.starts_with(start)) { for_model } else { &[] };
        let mut fields = Vec::new();
        for rule in for_model.iter().chain(dialect.rules.iter().copied().flatten()) {
            plant(&mut fields, rule.path, *rule);
        }
        Self { fields, refuses_nulls: dialect.refuses_nulls }
    }

    /// Adds to a request's edits. A field that already has one is left alone.
    pub(crate) fn edit<'a>(
        &self,
        request: &'a Object,
        shape: Shape,
        edits: &mut Edits<'a>,
        dropped: &mut Dropped,
    ) -> Result<(), Unfit> {
        let fields = self.fields.iter().filter(|field| field.name != "messages" || shape >= field.from);
        Pass { refuses_nulls: self.refuses_nulls, dropped }.members(request, 0, fields, edits)
    }
}

fn plant(fields: &mut Vec<Field>, path: &'static str, rule: Rule) {
    let (head, rest) = path.split_once('.').map_or((path, None), |(head, rest)| (head, Some(rest)));
    let name = head.trim_end_matches("[]");
    let position = fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
        fields.push(Field { name, rules: Vec::new(), members: Vec::new(), from: rule.from });
        fields.len() - 1
    });
    let field = &mut fields[position];
    field.from = field.from.min(rule.from);
    match rest {
        Some(rest) => plant(&mut field.members, rest, rule),
        None => field.rules.push(rule),
    }
}

impl Pass<'_> {
    fn members<'a, 'f>(
        &mut self,
        object: &'a Object,
        place: usize,
        fields: impl Iterator<Item = &'f Field>,
        edits: &mut Edits<'a>,
    ) -> Result<(), Unfit> {
        let is_edited = |edits: &Edits<'_>, name| edits.iter().any(|(edited, _)| *edited == name);
        for field in fields {
            let given = object.get(field.name);
            let rule = field.rules.iter().find(|rule| rule.applies(given, object, place));
            if (rule.is_none() && (given.is_none() || field.members.is_empty())) || is_edited(edits, field.name) {
                continue;
            }
            let given = given.map(|raw| object.bytes().slice_ref(raw)).unwrap_or_default();
            let edit = match rule.map(|rule| (rule, rule.action)) {
                None | Some((_, Action::Keep)) => self.within(field, &given)?.map(Some),
                Some((_, Action::Convert(conversion))) => {
                    let inner = self.within(field, &given)?;
                    conversion.apply(inner.as_ref().unwrap_or(&given)).or(inner).map(Some)
                }
                Some((rule, Action::Lack(assumed))) if !is_among(&given, assumed) => return Err(rule.unfit(assumed)),
                Some((rule, Action::Omit | Action::Lack(_))) => {
                    self.dropped.note(rule.path);
                    Some(None)
                }
                Some((_, Action::Rename(name))) => {
                    match object.get(name) {
                        _ if is_edited(edits, name) => {}
                        Some(other) if other != given => {
                            return Err(Unfit(format!("takes only one of `{}` and `{name}`", field.name)));
                        }
                        _ => edits.push((name, Some(given))),
                    }
                    Some(None)
                }
                Some((_, Action::Set(json))) => Some(Some(Bytes::from_static(json.as_bytes()))),
                Some((_, Action::Number)) => Some(Some(place.to_string().into())),
            };
            edits.extend(edit.map(|value| (field.name, value)));
        }
        if self.refuses_nulls {
            // A message with no text is still expected to say so.
            for name in object.nulls().filter(|name| *name != "content").take(MAX_MEMBERS) {
                if !is_edited(edits, name) {
                    edits.push((name, None));
                }
            }
        }
        Ok(())
    }

    /// The value with its members rewritten, if any of them changed.
    fn within(&mut self, field: &Field, value: &Bytes) -> Result<Option<Bytes>, Unfit> {
        if field.members.is_empty() {
            return Ok(None);
        }
        if !value.starts_with(b"[") {
            return self.object(field, value.clone(), 0);
        }
        let mut spans = Vec::new();
        // The scan has already checked the syntax.
        let _ = Reader::new(value).items(|item| item.visit(|_| Ok(())).map(|span| spans.push(span)));
        let (mut list, mut copied_to) = (Vec::new(), 0);
        for (place, span) in spans.into_iter().enumerate() {
            if let Some(item) = self.object(field, value.slice(span.clone()), place)? {
                list.extend_from_slice(&value[copied_to..span.start]);
                list.extend_from_slice(&item);
                copied_to = span.end;
            }
        }
        Ok((copied_to > 0).then(|| {
            list.extend_from_slice(&value[copied_to..]);
            list.into()
        }))
    }

    fn object(&mut self, field: &Field, value: Bytes, place: usize) -> Result<Option<Bytes>, Unfit> {
        if !value.starts_with(b"{") {
            return Ok(None);
        }
        let Ok(object) = Object::scan(value, MAX_MEMBERS + 1, |member, _| member.prose().map(drop)) else {
            return Ok(None);
        };
        if object.len() > MAX_MEMBERS {
            return Err(Unfit(format!("does not take an object with over {MAX_MEMBERS} members in `{}`", field.name)));
        }
        let mut edits = Edits::new();
        self.members(&object, place, field.members.iter(), &mut edits)?;
        Ok((!edits.is_empty()).then(|| object.splice(&edits).to_vec().into()))
    }
}

impl Rule {
    fn applies(&self, given: Option<&[u8]>, object: &Object, place: usize) -> bool {
        let applies = match (self.when, given) {
            (When::Missing, None) | (When::Given, Some(_)) => true,
            (When::MissingFromFirst, None) => place == 0,
            (When::Is(values), Some(raw)) => is_among(raw, values),
            (When::IsNot(values), Some(raw)) => !is_among(raw, values),
            (When::StartsOtherThan(start), Some(raw)) => {
                raw.get(1..).is_some_and(|it| !it.starts_with(start.as_bytes()))
            }
            _ => false,
        };
        let is_beside = |(name, values): (&str, Values)| {
            object
                .get(name)
                .is_some_and(|raw| if values.is_empty() { json::has_content(raw) } else { is_among(raw, values) })
        };
        applies && self.beside.is_none_or(is_beside)
    }

    fn unfit(&self, assumed: Values) -> Unfit {
        let which = match (self.when, assumed) {
            (When::Is(values), _) => format!(" = {}", values.join(" or ")),
            (When::StartsOtherThan(start), _) => format!(" unless it starts with {start}"),
            (When::IsNot(values), _) | (_, values @ [_, ..]) => format!(" other than {}", values.join(" or ")),
            _ => String::new(),
        };
        Unfit(format!("does not take `{}`{which}", self.path))
    }
}

fn is_among(raw: &[u8], values: Values) -> bool {
    if raw.len() > MAX_COMPARED_BYTES {
        return false;
    }
    if let Some(text) = json::text(raw) {
        return values.contains(&&*text);
    }
    let Ok(given) = serde_json::from_slice::<Value>(raw) else { return false };
    let mut values = values.iter().filter_map(|value| serde_json::from_str::<Value>(value).ok());
    values.any(|value| value == given || (value.is_number() && value.as_f64() == given.as_f64()))
}

//! Measures runs of subschemas that each hand the same value on to the next.
//!
//! References are followed by the validator's own resolver, so anchors and nested ids lead where they will when it runs.

use std::collections::{HashMap, HashSet};

use referencing::{Draft, Registry, Resolver, uri};
use serde_json::Value;

use crate::Cause;

/// Validation recurses this deep for each level of an answer, and the product has to fit on a thread's stack.
const MAX_CHAIN: usize = 32;
const BASE: &str = "json-schema:///";

/// A subschema, and what its references are relative to.
#[derive(Clone)]
struct Place<'a> {
    schema: &'a Value,
    resolver: Resolver<'a>,
    draft: Draft,
}

/// A reference that does not resolve ends its chain here, and the validator refuses it with its own message.
pub(crate) fn check(schema: &Value) -> Result<(), Cause> {
    let draft = Draft::default().detect(schema);
    let registry = Registry::new().draft(draft).add(BASE, schema).and_then(|registry| registry.prepare());
    let (Ok(registry), Ok(base)) = (registry, uri::from_str(BASE)) else { return Ok(()) };
    let root = Place { schema, resolver: registry.resolver(base), draft };

    let (mut places, mut seen) = (Vec::new(), HashSet::new());
    let mut waiting = vec![root.enter(schema)];
    while let Some(place) = waiting.pop() {
        if seen.insert(std::ptr::from_ref(place.schema)) {
            waiting.extend(place.draft.subresources_of(place.schema).map(|inner| place.enter(inner)));
            waiting.extend(place.next());
            places.push(place);
        }
    }
    let mut chains = Chains::default();
    for place in &places {
        let recursive = (place.schema["$recursiveAnchor"] == true).then_some("");
        for anchor in place.schema["$dynamicAnchor"].as_str().into_iter().chain(recursive) {
            chains.dynamic.entry(anchor).or_default().push(place.clone());
        }
    }
    let fit = places.iter().all(|place| chains.length(place, MAX_CHAIN).is_some());
    if fit { Ok(()) } else { Err(Cause::RefChain { limit: MAX_CHAIN }) }
}

impl<'a> Place<'a> {
    fn enter(&self, schema: &'a Value) -> Self {
        let draft = self.draft.detect(schema);
        let resolver = self.resolver.in_subresource(draft.create_resource_ref(schema));
        Self { schema, resolver: resolver.unwrap_or_else(|_| self.resolver.clone()), draft }
    }

    /// The subschemas that get the very value that this one does.
    fn next(&self) -> Vec<Self> {
        let schema = self.schema;
        let referred = ["$ref", "$dynamicRef", "$recursiveRef"].into_iter().filter_map(|keyword| {
            let (schema, resolver, draft) = self.resolver.lookup(schema[keyword].as_str()?).ok()?.into_inner();
            Some(Self { schema, resolver, draft })
        });
        let single = ["not", "if", "then", "else"].into_iter().filter_map(|keyword| schema.get(keyword));
        let listed = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
        let dependent = ["dependentSchemas", "dependencies"].into_iter().filter_map(|it| schema[it].as_object());
        let inner = single.chain(listed).chain(dependent.flat_map(|schemas| schemas.values()));
        referred.chain(inner.map(|inner| self.enter(inner))).collect()
    }
}

#[derive(Default)]
struct Chains<'a> {
    lengths: HashMap<*const Value, usize>,
    /// By name. A dynamic reference may lead to any anchor of its name, depending on the way that led to it.
    dynamic: HashMap<&'a str, Vec<Place<'a>>>,
}

impl<'a> Chains<'a> {
    /// The longest chain from `place`, or `None` if that is over `allowed`, as a loop always is.
    fn length(&mut self, place: &Place<'a>, allowed: usize) -> Option<usize> {
        if let Some(&known) = self.lengths.get(&std::ptr::from_ref(place.schema)) {
            return (known <= allowed).then_some(known);
        }
        let mut next = place.next();
        for keyword in ["$dynamicRef", "$recursiveRef"] {
            let anchor = place.schema[keyword].as_str().and_then(|target| target.rsplit_once('#'));
            next.extend(anchor.and_then(|(_, name)| self.dynamic.get(name)).into_iter().flatten().cloned());
        }
        let mut longest = 0;
        for next in &next {
            longest = longest.max(1 + self.length(next, allowed.checked_sub(1)?)?);
        }
        self.lengths.insert(place.schema, longest);
        Some(longest)
    }
}

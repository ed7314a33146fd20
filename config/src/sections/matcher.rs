//! A route's `match`, and finding routes that an earlier one hides.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderName;
use http::header::AUTHORIZATION;

use super::ByName;
use super::providers::MAX_HEADERS;
use crate::document::Node;
use crate::error::Result;
use crate::{Key, Matcher, Route};

pub(super) fn read(node: &Node<'_>, org: &str, keys: &ByName<Key>) -> Result<Matcher> {
    let table = node.table(&["model", "system_contains", "keys", "header"])?;
    let key = |node: &Node<'_>| {
        let key = node.reference("key", keys)?;
        let cause = format_args!("this key belongs to the organization {:?}, and the route to {org:?}", key.org);
        node.ensure(*key.org == *org, cause).map(|()| Arc::clone(&key.name))
    };
    let mut keys = table.optional("keys", |node| node.list(key))?.unwrap_or_default();
    keys.sort_unstable();
    Ok(Matcher {
        model: table.optional("model", Node::model)?.map(Arc::from),
        system_contains: table.optional("system_contains", Node::string)?,
        keys,
        headers: table.optional("header", headers)?.unwrap_or_default(),
    })
}

fn headers(node: &Node<'_>) -> Result<Vec<(HeaderName, String)>> {
    let entries = node.entries()?;
    node.ensure((1..=MAX_HEADERS).contains(&entries.len()), format_args!("must name 1 to {MAX_HEADERS} headers"))?;
    let mut headers = Vec::new();
    for (name, node) in entries {
        let (name, value) = (node.header_name(name)?, node.text()?.trim());
        node.ensure(name != AUTHORIZATION, "use match.keys, which keeps the secret out of this file")?;
        node.ensure(!value.contains(char::is_control), "not a valid header value")?;
        node.ensure(headers.iter().all(|(earlier, _)| *earlier != name), "this header is named twice")?;
        headers.push((name, value.to_owned()));
    }
    Ok(headers)
}

/// Routes by organization and model, since only those that share both, or match any model, can hide one another.
#[derive(Default)]
pub(super) struct Earlier(HashMap<Group, Vec<Arc<Route>>>);

type Group = (Arc<str>, Option<Arc<str>>);

impl Earlier {
    /// How many of a group's first routes the later ones are compared with. It keeps loading linear.
    const COMPARED: usize = 100;

    /// Adds a route, and returns an earlier one that takes all of its traffic.
    pub(super) fn add(&mut self, route: &Arc<Route>) -> Option<Arc<Route>> {
        let [any_model, own_model] = [None, route.matcher.model.clone()].map(|model| (Arc::clone(&route.org), model));
        let rivals = [&any_model, &own_model].into_iter().filter_map(|group| self.0.get(group));
        let hidden_by = rivals.flatten().find(|earlier| covers(&earlier.matcher, &route.matcher)).cloned();
        let group = self.0.entry(own_model).or_default();
        if group.len() < Self::COMPARED {
            group.push(Arc::clone(route));
        }
        hidden_by
    }
}

/// Whether `wide` matches every request that `narrow` does, the model aside. Keys are sorted.
fn covers(wide: &Matcher, narrow: &Matcher) -> bool {
    let has_text = |text: &String| narrow.system_contains.as_ref().is_some_and(|longer| longer.contains(text));
    let has_keys = || !narrow.keys.is_empty() && narrow.keys.iter().all(|key| wide.keys.binary_search(key).is_ok());
    wide.system_contains.as_ref().is_none_or(has_text)
        && (wide.keys.is_empty() || has_keys())
        && wide.headers.iter().all(|header| narrow.headers.contains(header))
}

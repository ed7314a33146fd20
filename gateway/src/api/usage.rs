//! `GET /v1/usage`: exact spend by day, key, route and lane.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use jiff::ToSpan;
use jiff::civil::Date;
use jobs::UsageRow;
use policy::Money;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Member, Query};
use super::{Answer, Api};
use crate::error::ApiError;

const MAX_DAYS: usize = 400;
const MAX_ROWS: usize = 200_000;
const DIMENSIONS: [&str; 6] = ["day", "key", "project", "route", "lane", "purpose"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    /// UTC days, both included. The default is this month.
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    from: Option<Date>,
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    to: Option<Date>,
    key: Option<String>,
    project: Option<String>,
    route: Option<String>,
    lane: Option<String>,
    /// Some of `day`, `key`, `project`, `route`, `lane` and `purpose`, separated by commas.
    group_by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Usage {
    object: &'static str,
    from: String,
    to: String,
    data: Vec<UsageRow>,
    cost: Money,
    monthly_budget: Option<Money>,
    /// What is neither spent nor reserved this month. Only an admin sees it.
    budget_left: Option<Money>,
}

pub(super) async fn list(
    State(api): State<Api>,
    Member(caller): Member,
    Query(filter): Query<Filter>,
) -> Answer<Usage> {
    let today = || jobs::day(jobs::now()).parse().unwrap_or(Date::MAX);
    let to = filter.to.unwrap_or_else(today);
    let from = filter.from.unwrap_or(to.first_of_month());
    let days: Vec<Date> = from.series(1.day()).take_while(|day| *day <= to).take(MAX_DAYS + 1).collect();
    if !(1..=MAX_DAYS).contains(&days.len()) {
        return Err(ApiError::invalid("from", format!("`from` to `to` must cover 1 to {MAX_DAYS} days.")));
    }
    let kept: Vec<&str> =
        filter.group_by.as_ref().map_or(DIMENSIONS.into(), |names| names.split(',').map(str::trim).collect());
    if !kept.iter().all(|name| DIMENSIONS.contains(name)) {
        return Err(ApiError::invalid("group_by", format!("`group_by` takes any of: {}.", DIMENSIONS.join(", "))));
    }
    let is = |wanted: &Option<String>, value: &Option<String>| wanted.is_none() || wanted == value;
    let wanted = |row: &UsageRow| {
        (caller.is_admin() || row.key.as_deref() == caller.name())
            && is(&filter.key, &row.key)
            && is(&filter.project, &row.project)
            && is(&filter.route, &row.route)
            && is(&filter.lane, &row.lane_key)
    };

    api.catch_up().await;
    let mut groups = BTreeMap::new();
    for day in days {
        for row in api.jobs.ledger.usage(&caller.org.name, &day.to_string()).await?.into_iter().filter(wanted) {
            add_to_group(&mut groups, row, &kept);
        }
        if groups.len() > MAX_ROWS {
            return Err(ApiError::invalid(
                "group_by",
                format!("That is over {MAX_ROWS} rows. Ask for fewer days, or group them."),
            ));
        }
    }
    let rows: Vec<UsageRow> = groups.into_values().collect();
    let cost: Money = rows.iter().map(|row| row.cost).sum();
    let budget_left = if caller.is_admin() { api.jobs.ledger.budget_left(&caller.org).await? } else { None };
    let (from, to, monthly_budget) = (from.to_string(), to.to_string(), caller.org.monthly_budget);
    Ok(Json(Usage { object: "list", from, to, data: rows, cost, monthly_budget, budget_left }))
}

fn add_to_group(groups: &mut BTreeMap<Vec<Option<String>>, UsageRow>, mut row: UsageRow, kept: &[&str]) {
    let values = [&mut row.day, &mut row.key, &mut row.project, &mut row.route, &mut row.lane_key, &mut row.purpose];
    let group = DIMENSIONS.iter().zip(values).map(|(dimension, value)| {
        value.take_if(|_| !kept.contains(dimension));
        value.clone()
    });
    let (group, counts, cost) = (group.collect(), std::mem::take(&mut row.counts), std::mem::take(&mut row.cost));
    let total = groups.entry(group).or_insert(row);
    total.cost += cost;
    for (measure, count) in counts {
        let sum = total.counts.entry(measure).or_default();
        *sum = sum.saturating_add(count);
    }
}

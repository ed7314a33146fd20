//! `/v1/files` and `/v1/uploads`.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use batches::{Error, ExpiresAfter, Label, List, NewUpload, Received, ShownFile, ShownPart, ShownUpload};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use store::Page;

use super::extract::{Json, Member, Path, Query, require_admin};
use super::openapi::Description;
use super::{Answer, Api, Deleted, page_limit};
use crate::error::ApiError;
use crate::proxy::{Form, malformed};

const MAX_LIMIT: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    purpose: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
    order: Option<Order>,
}

#[derive(Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    Asc,
    Desc,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Completion {
    part_ids: Vec<String>,
    md5: Option<String>,
}

pub(super) async fn create(State(api): State<Api>, Member(caller): Member, mut form: Form) -> Answer<ShownFile> {
    let (files, org) = (&api.batches.files, &*caller.org.name);
    let mut file = None;
    match (read_form(&api, org, &mut form, &mut file).await, file) {
        (Ok(label), Some(received)) => Ok(files.create(org, received, label).await?.shown().into()),
        (Ok(_), None) => Err(Error::invalid("file", "is required").into()),
        (Err(error), received) => {
            if let Some(received) = received {
                files.discard(org, received).await;
            }
            Err(error.into())
        }
    }
}

/// The fields may come before the file or after it.
async fn read_form(api: &Api, org: &str, form: &mut Form, file: &mut Option<Received>) -> Result<Label, Error> {
    let (mut fields, mut filename) = (BTreeMap::new(), String::new());
    while let Some(field) = form.next_field().await? {
        match field.name().unwrap_or_default().to_owned() {
            name if name != "file" => drop(fields.insert(name, field.text().await.map_err(malformed)?)),
            _ if file.is_some() => return Err(Error::invalid("file", "appears more than once")),
            _ => {
                filename = field.file_name().unwrap_or("upload").to_owned();
                *file = Some(api.batches.files.receive(org, form.content(field)).await?);
            }
        }
    }
    let mut take = |name: &str| fields.remove(name);
    let expires_after = match (take("expires_after[anchor]"), take("expires_after[seconds]")) {
        (None, None) => None,
        (anchor, seconds) => Some(ExpiresAfter {
            anchor: anchor.unwrap_or_default(),
            seconds: seconds.and_then(|seconds| seconds.parse().ok()).unwrap_or_default(),
        }),
    };
    Label::new(filename, take("purpose").unwrap_or_default(), expires_after.as_ref())
}

pub(super) async fn list(
    State(api): State<Api>,
    Member(caller): Member,
    Query(Filter { purpose, after, limit, order }): Query<Filter>,
) -> Answer<List<ShownFile>> {
    let limit = page_limit(limit, MAX_LIMIT, MAX_LIMIT)?;
    let page = Page { after, limit, descending: order != Some(Order::Asc), prefix: None };
    Ok(api.batches.files.list(&caller.org.name, purpose.as_deref(), page).await?.into())
}

pub(super) async fn get(State(api): State<Api>, Member(caller): Member, Path(id): Path) -> Answer<ShownFile> {
    Ok(api.batches.files.get(&caller.org.name, &id).await?.shown().into())
}

pub(super) async fn content(
    State(api): State<Api>,
    Member(caller): Member,
    Path(id): Path,
) -> Result<Response, ApiError> {
    let (files, org) = (&api.batches.files, &*caller.org.name);
    let file = files.get(org, &id).await?;
    if file.admin_only {
        require_admin(&caller)?;
    }
    let body = Body::from_stream(files.content(org, &file).await?);
    // With its length, a download that breaks cannot pass for a whole one.
    let length = [(CONTENT_LENGTH, file.bytes)];
    Ok(([(CONTENT_TYPE, super::BYTES), (X_CONTENT_TYPE_OPTIONS, "nosniff")], length, body).into_response())
}

pub(super) async fn delete(State(api): State<Api>, Member(caller): Member, Path(id): Path) -> Answer<Deleted> {
    api.batches.files.delete(&caller.org.name, &id).await?;
    Ok(Deleted::new("file", id).into())
}

pub(super) async fn create_upload(
    State(api): State<Api>,
    Member(caller): Member,
    Json(new): Json<NewUpload>,
) -> Answer<ShownUpload> {
    Ok(api.batches.files.create_upload(&caller.org.name, new).await?.into())
}

pub(super) async fn add_part(
    State(api): State<Api>,
    Member(caller): Member,
    Path(id): Path,
    mut form: Form,
) -> Answer<ShownPart> {
    while let Some(field) = form.next_field().await? {
        if field.name() == Some("data") {
            return Ok(api.batches.files.add_part(&caller.org.name, &id, form.content(field)).await?.into());
        }
    }
    Err(Error::invalid("data", "is required").into())
}

pub(super) async fn complete_upload(
    State(api): State<Api>,
    Member(caller): Member,
    Path(id): Path,
    Json(Completion { part_ids, md5 }): Json<Completion>,
) -> Answer<ShownUpload> {
    Ok(api.batches.files.complete_upload(&caller.org.name, &id, &part_ids, md5.as_deref()).await?.into())
}

pub(super) async fn cancel_upload(
    State(api): State<Api>,
    Member(caller): Member,
    Path(id): Path,
) -> Answer<ShownUpload> {
    Ok(api.batches.files.cancel_upload(&caller.org.name, &id).await?.into())
}

pub(super) fn takes_file(description: &mut Description<'_>) {
    let others = json!({
        "purpose": { "type": "string", "description": "`batch` and `evals` stay here. Others go to the provider." },
        "expires_after[anchor]": { "const": "created_at" },
        "expires_after[seconds]": { "type": "integer" },
    });
    description.form("file", others, &["file", "purpose"]);
}

pub(super) fn takes_part(description: &mut Description<'_>) {
    description.form("data", json!({}), &["data"]);
}

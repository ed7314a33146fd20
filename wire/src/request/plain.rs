//! What a provider gets for an endpoint that is never translated: the client's request, with the lane's model.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::Value;
use smallvec::SmallVec;

use super::{Delivery, Outgoing, Request, Target};
use crate::splice::Edit;
use crate::{Attachment, Endpoint, GateFields, Media, ReplyReader, Transcript, json};

impl Request {
    pub(super) fn outgoing_plain(&self, target: &Target, delivery: Delivery) -> Outgoing {
        let mut edits: SmallVec<Edit<'_>, 4> = SmallVec::new();
        let is_implied = || json::text(&target.model).as_deref() == self.endpoint.implied_model();
        if self.object.get("model").map_or_else(|| !is_implied(), |model| *model != target.model) {
            edits.push(("model", Some(target.model.clone())));
        }
        if self.gate().is_some() {
            edits.extend(GateFields::NAMES.map(|name| (name, None)));
        }
        let mut reader = ReplyReader::new(Transcript::new(self.endpoint));
        if delivery == Delivery::Mirror {
            edits.extend(["stream", "stream_options", "partial_images"].map(|name| (name, None)));
        } else if self.endpoint == Endpoint::Completions
            && self.is_streamed()
            && target.preset.takes_stream_options
            && let Some(options) = self.stream_options_with_usage()
        {
            edits.push(("stream_options", Some(options)));
            reader.hides_usage = true;
        }
        for (name, value) in &target.params {
            if edits.iter().all(|(edited, _)| edited != name) {
                edits.push((name, Some(Bytes::clone(value))));
            }
        }
        reader.wants_base64 =
            self.endpoint == Endpoint::Embeddings && self.object.get("encoding_format") == Some(b"\"base64\"");
        let body = self.form().map_or_else(|| self.object.splice(&edits), |form| form.write(&edits));
        Outgoing { endpoint: self.endpoint, body, reader, dropped: Default::default() }
    }

    /// What a lane that charges by the unit will count, as far as the request tells.
    pub fn expected_units(&self) -> u64 {
        match self.endpoint {
            Endpoint::Speech => self.object.get("input").and_then(json::text).map_or(0, |it| it.chars().count() as u64),
            endpoint if endpoint.makes_images() => self.choices(),
            _ => 0,
        }
    }

    /// The images that an edit or a variation starts from, but for those that are files at the provider.
    pub fn source_images(&self) -> Vec<Attachment> {
        let uploads = self.form().into_iter().flat_map(|form| &form.parts);
        let uploads = uploads.filter(|part| part.is_file && matches!(&*part.name, "image" | "image[]"));
        let listed: Option<Vec<Value>> = self.object.get("images").and_then(|list| serde_json::from_slice(list).ok());
        let linked = listed.iter().flatten().filter_map(|it| Attachment::new(Media::Image, it["image_url"].as_str()?));
        uploads
            .filter_map(|part| Attachment::encoded_image(&BASE64_STANDARD.encode(&part.content)))
            .chain(linked)
            .collect()
    }
}

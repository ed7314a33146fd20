//! A message's content, as blocks of text, images and documents.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::slices::{Json, fields, inner, is_blank, list};
use super::{Fit, unfit};
use crate::{Dropped, json};

const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];
const PDF: &str = "application/pdf";
/// `%PDF` in base64.
const PDF_MAGIC: &[u8] = b"JVBER";
const MAX_DATA_URL_HEAD: usize = 256;

/// One block, with the JSON text of its values.
pub(super) struct Part<'a> {
    kind: Kind<'a>,
    pub(super) cache_control: Option<&'a [u8]>,
}

enum Kind<'a> {
    Text(&'a [u8]),
    Image(Source<'a>),
    Document(Source<'a>, Option<&'a [u8]>),
}

enum Source<'a> {
    Url(&'a [u8]),
    /// A media type, and the inside of a string.
    Base64(&'static str, &'a [u8]),
    Text(String),
}

pub(super) type Parts<'a> = smallvec::SmallVec<Part<'a>, 1>;

/// Blank text is left out, since Anthropic refuses it. A message's own `cache_control` goes to its last block.
pub(super) fn read<'a>(
    content: Option<&'a [u8]>,
    cache_control: Option<&'a [u8]>,
    dropped: &mut Dropped,
) -> Fit<Parts<'a>> {
    let mut parts = Parts::new();
    if inner(content).is_some() {
        parts.extend(Part::text(content));
    } else {
        let names = [
            "type",
            "text",
            "refusal",
            "image_url",
            "file",
            "document_url",
            "cache_control",
            "prompt_cache_breakpoint",
        ];
        for [kind, text, refusal, image, file, document, cache_control, breakpoint] in list("content", content, names)?
        {
            let kind = match inner(kind) {
                Some(b"text" | b"refusal") if inner(text.or(refusal)).is_some() => {
                    Part::text(text.or(refusal)).map(|part| part.kind)
                }
                Some(b"image_url") => Some(read_image(image, dropped)?),
                Some(b"file") => Some(read_document(fields(file, ["file_data", "filename"]))?),
                Some(b"document_url") => Some(read_document([document, None])?),
                // Earlier reasoning in another provider's form, or in a place where it may have been altered.
                Some(b"thinking" | b"redacted_thinking") => None,
                _ => return unfit("`content` other than text, images and documents"),
            };
            breakpoint.inspect(|_| dropped.note("prompt_cache_breakpoint"));
            parts.extend(kind.map(|kind| Part { kind, cache_control }));
        }
    }
    if let Some(last) = parts.last_mut() {
        last.cache_control = last.cache_control.or(cache_control);
    }
    Ok(parts)
}

fn read_image<'a>(image: Option<&'a [u8]>, dropped: &mut Dropped) -> Fit<Kind<'a>> {
    let [url, detail] = if inner(image).is_some() { [image, None] } else { fields(image, ["url", "detail"]) };
    if inner(detail).is_some_and(|detail| detail != b"auto") {
        dropped.note("image_url.detail");
    }
    let embedded = || {
        let (media_type, data) = data_url(url)?;
        let media_type = if media_type == "image/jpg" { "image/jpeg" } else { &media_type };
        Some(Source::Base64(IMAGE_TYPES.into_iter().find(|known| *known == media_type)?, data))
    };
    match web_url(url).or_else(embedded) {
        Some(source) => Ok(Kind::Image(source)),
        None => unfit("an image that is not at a web address, or in base64 as JPEG, PNG, GIF or WebP"),
    }
}

fn read_document<'a>([data, filename]: [Option<&'a [u8]>; 2]) -> Fit<Kind<'a>> {
    let embedded = || match data_url(data) {
        Some((media_type, data)) if media_type == PDF || data.starts_with(PDF_MAGIC) => Some(Source::Base64(PDF, data)),
        Some((media_type, _)) if media_type.starts_with("text/") => {
            let bytes = BASE64_STANDARD.decode(json::text(data?)?.split_once(',')?.1).ok()?;
            String::from_utf8(bytes).ok().map(Source::Text)
        }
        _ => inner(data).filter(|data| data.starts_with(PDF_MAGIC)).map(|data| Source::Base64(PDF, data)),
    };
    match web_url(data).or_else(embedded) {
        Some(source) => Ok(Kind::Document(source, filename.filter(|name| json::has_content(name)))),
        None => unfit("a `file` other than a PDF or UTF-8 text that is given in `file_data`"),
    }
}

fn web_url(url: Option<&[u8]>) -> Option<Source<'_>> {
    url.filter(|url| url.starts_with(b"\"https:") || url.starts_with(b"\"http:")).map(Source::Url)
}

/// The media type and the data of `data:TYPE;base64,DATA`. Some encoders escape each slash.
fn data_url(url: Option<&[u8]>) -> Option<(String, &[u8])> {
    let url = inner(url)?.strip_prefix(b"data:")?;
    let comma = url.iter().take(MAX_DATA_URL_HEAD).position(|byte| *byte == b',')?;
    let head = str::from_utf8(&url[..comma]).ok()?.strip_suffix(";base64")?;
    Some((head.split(';').next()?.replace("\\/", "/").to_ascii_lowercase(), &url[comma + 1..]))
}

impl<'a> Part<'a> {
    pub(super) fn text(text: Option<&'a [u8]>) -> Option<Self> {
        (!is_blank(inner(text)?)).then_some(Self { kind: Kind::Text(text?), cache_control: None })
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text(_))
    }

    /// The text of a block that a bare string can stand for.
    pub(super) fn bare(&self) -> Option<&'a [u8]> {
        match self.kind {
            Kind::Text(text) if self.cache_control.is_none() => Some(text),
            _ => None,
        }
    }

    pub(super) fn write(&self, out: &mut Json<'a>) {
        match &self.kind {
            Kind::Text(text) => _ = out.next(r#"{"type":"text","text":"#).share(text),
            Kind::Image(source) => source.write(out.next(r#"{"type":"image""#)),
            Kind::Document(source, title) => source.write(out.next(r#"{"type":"document""#).member("title", *title)),
        }
        out.member("cache_control", self.cache_control).put("}");
    }
}

impl<'a> Source<'a> {
    fn write(&self, out: &mut Json<'a>) {
        out.next(r#""source":{"type":"#);
        match self {
            Self::Url(url) => out.put(r#""url","url":"#).share(url),
            Self::Base64(media_type, data) => {
                out.put(r#""base64","media_type":""#).put(media_type).put(r#"","data":""#).share(data).put("\"")
            }
            Self::Text(text) => out.put(r#""text","media_type":"text/plain","data":"#).string(text),
        };
        out.put("}");
    }
}

//! How providers differ, as data.

use policy::Discount;

use crate::dialect::table;
use crate::{Dialect, Endpoint};

/// A known provider: where it is, and the dialect of OpenAI's API that it speaks.
#[derive(Debug, PartialEq, Eq)]
pub struct Preset {
    pub name: &'static str,
    pub base_url: Option<&'static str>,
    /// The variable that usually holds its key.
    pub key_env: Option<&'static str>,
    pub auth: Auth,
    pub protocol: Protocol,
    /// Sent with every call, unless the provider's own `headers` set them.
    pub headers: &'static [(&'static str, &'static str)],
    pub dialect: &'static Dialect,
    /// Whether it accepts `stream_options.include_usage`.
    pub takes_stream_options: bool,
    /// Whether it accepts `store`.
    pub takes_store: bool,
    /// Whether it has the Responses API, and keeps responses as OpenAI does.
    pub speaks_responses: bool,
    /// Its own batch API, if that is Anthropic's or follows OpenAI's from upload to download.
    pub batch_api: Option<BatchApi>,
}

/// Whose API it speaks, for calls and for batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    OpenAi,
    Anthropic,
}

impl Protocol {
    /// Below the provider's base URL.
    pub fn path(self, endpoint: Endpoint) -> &'static str {
        if (self, endpoint) == (Self::Anthropic, Endpoint::Chat) { "messages" } else { endpoint.path() }
    }
}

/// The header that carries the key, in lower case, and what comes before the key in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Auth {
    pub header: &'static str,
    pub prefix: &'static str,
}

impl Auth {
    const BEARER: Self = Self { header: "authorization", prefix: "Bearer " };

    const fn bare(header: &'static str) -> Self {
        Self { header, prefix: "" }
    }
}

/// What one batch at a provider may hold, and what it takes off the price.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchApi {
    /// Azure's lines leave out `/v1`.
    has_version_in_urls: bool,
    /// `None` for all that OpenAI takes.
    endpoints: Option<&'static [Endpoint]>,
    pub max_lines: u32,
    pub max_bytes: u64,
    /// For a lane whose price names none.
    pub discount: Option<Discount>,
}

impl BatchApi {
    /// For a provider that is only known to follow OpenAI's API.
    pub const COMPATIBLE: Self =
        Self { has_version_in_urls: true, endpoints: None, max_lines: 50_000, max_bytes: 200_000_000, discount: None };
    const OPENAI: Self = Self { discount: Discount::from_ppm(500_000), ..Self::COMPATIBLE };
    const AZURE: Self = Self {
        has_version_in_urls: false,
        endpoints: Some(&[Endpoint::Chat, Endpoint::Responses]),
        max_lines: 100_000,
        ..Self::OPENAI
    };
    const GROQ: Self = Self { endpoints: Some(&[Endpoint::Chat]), max_bytes: 100_000_000, ..Self::OPENAI };
    /// A quarter of the size that it allows: a batch goes in one request, which a crash would leave in doubt.
    const ANTHROPIC: Self = Self { max_lines: 100_000, max_bytes: 64_000_000, ..Self::GROQ };

    pub fn takes(&self, endpoint: Endpoint) -> bool {
        self.endpoints.is_none_or(|endpoints| endpoints.contains(&endpoint))
    }

    pub fn url(&self, endpoint: Endpoint) -> &'static str {
        if self.has_version_in_urls { endpoint.url() } else { endpoint.url().trim_start_matches("/v1") }
    }
}

impl Preset {
    /// Any server that follows OpenAI's API.
    pub const COMPATIBLE: Self = Self {
        name: "openai-compatible",
        base_url: None,
        key_env: None,
        auth: Auth::BEARER,
        protocol: Protocol::OpenAi,
        headers: &[],
        dialect: &table::COMPATIBLE,
        takes_stream_options: true,
        takes_store: false,
        speaks_responses: true,
        batch_api: None,
    };

    /// OpenAI comes first: with no config file, the first one whose key is set is the default provider.
    pub const ALL: &[Self] = &[
        Self {
            takes_store: true,
            speaks_responses: true,
            batch_api: Some(BatchApi::OPENAI),
            ..Self::own("openai", &table::OPENAI).hosted("https://api.openai.com/v1", "OPENAI_API_KEY")
        },
        Self {
            auth: Auth::bare("x-api-key"),
            protocol: Protocol::Anthropic,
            headers: &[("anthropic-version", "2026-10-21")],
            batch_api: Some(BatchApi::ANTHROPIC),
            ..Self::own("anthropic", &table::ANTHROPIC).hosted("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")
        },
        Self::own("gemini", &table::GEMINI)
            .hosted("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
        Self {
            takes_stream_options: false,
            ..Self::own("together", &table::TOGETHER).hosted("https://api.together.ai/v1", "TOGETHER_API_KEY")
        },
        Self {
            takes_stream_options: false,
            batch_api: Some(BatchApi::GROQ),
            ..Self::own("groq", &table::GROQ).hosted("https://api.groq.com/openai/v1", "GROQ_API_KEY")
        },
        Self::own("fireworks", &table::FIREWORKS).hosted("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
        Self {
            takes_stream_options: false,
            ..Self::own("mistral", &table::MISTRAL).hosted("https://api.mistral.ai/v1", "MISTRAL_API_KEY")
        },
        Self::own("deepseek", &table::DEEPSEEK).hosted("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
        Self { speaks_responses: true, ..Self::own("xai", &table::XAI).hosted("https://api.x.ai/v1", "XAI_API_KEY") },
        Self::own("openrouter", &table::OPENROUTER).hosted("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        // Each customer has an address of their own.
        Self {
            auth: Auth::bare("api-key"),
            speaks_responses: true,
            batch_api: Some(BatchApi::AZURE),
            ..Self::own("azure", &table::AZURE)
        },
        // Its address names a region.
        Self::own("bedrock", &table::BEDROCK),
        Self::own("vllm", &table::VLLM).at("http://127.0.0.1:8000/v1"),
        Self::own("ollama", &table::OLLAMA).at("http://127.0.0.1:11434/v1"),
        // Its own default port is also the gateway's, so the address must be given.
        Self::own("llamacpp", &table::LLAMACPP),
        Self::COMPATIBLE,
    ];

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|preset| preset.name == name)
    }

    const fn own(name: &'static str, dialect: &'static Dialect) -> Self {
        Self { name, dialect, speaks_responses: false, ..Self::COMPATIBLE }
    }

    const fn at(self, base_url: &'static str) -> Self {
        Self { base_url: Some(base_url), ..self }
    }

    const fn hosted(self, base_url: &'static str, key_env: &'static str) -> Self {
        Self { key_env: Some(key_env), ..self.at(base_url) }
    }
}

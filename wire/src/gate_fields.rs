//! The top-level fields with which a request brings its own gate. They never reach a provider.

use policy::{Bar, Metric, Rate, Rules};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::RequestError;

const MAX_LANES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
pub struct GateFields {
    /// With either mode, the gateway chooses the model.
    pub routing_mode: Option<RoutingMode>,
    pub eval_id: Option<String>,
    #[schemars(with = "Option<f64>", extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
    pub min_score: Option<Bar>,
    #[schemars(range(min = 1))]
    pub min_sample_size: Option<u32>,
    /// By default, every configured lane that can serve the request.
    #[schemars(length(min = 1, max = MAX_LANES))]
    pub lanes: Option<Vec<String>>,
    /// Restricted content is never mirrored, captured or reused.
    #[schemars(rename = "privacy_tier", with = "Option<PrivacyTier>")]
    pub restricted: bool,
    #[schemars(with = "Option<RawShadowSampling>")]
    pub shadow_sampling: Option<ShadowSampling>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoutingMode {
    Cheapest,
    CheapestPassing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ShadowSampling {
    /// Defaults to the eval of the request's gate.
    pub eval_id: Option<String>,
    pub rate: Rate,
    /// The reference.
    pub lane: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RawShadowSampling {
    eval_id: Option<String>,
    rate: f64,
    lane: Option<String>,
}

#[derive(Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum PrivacyTier {
    Standard,
    Restricted,
}

impl GateFields {
    pub const NAMES: [&str; 7] =
        ["routing_mode", "eval_id", "min_score", "min_sample_size", "lanes", "privacy_tier", "shadow_sampling"];

    /// Reads the fields through `get`, which gives the JSON text of a member that is present and not null.
    pub fn parse<'a>(get: impl Fn(&str) -> Option<&'a [u8]>) -> Result<Self, RequestError> {
        let fields = Fields(get);
        Ok(Self {
            routing_mode: fields.read("routing_mode", "\"cheapest\" or \"cheapest_passing\"", Some)?,
            eval_id: fields.read("eval_id", "a string", Some)?,
            min_score: fields
                .read("min_score", "a number above 0 and below 1", |bar| Bar::new(Metric::Score, bar).ok())?,
            min_sample_size: fields
                .read("min_sample_size", "a positive whole number", |size: u32| (size > 0).then_some(size))?,
            lanes: fields.read("lanes", "a list of 1 to 256 lane names", |lanes: Vec<String>| {
                (1..=MAX_LANES).contains(&lanes.len()).then_some(lanes)
            })?,
            restricted: fields.read("privacy_tier", "\"standard\" or \"restricted\"", Some)?
                == Some(PrivacyTier::Restricted),
            shadow_sampling: fields.read(
                "shadow_sampling",
                "an object with `rate` (0 to 1), `eval_id` and `lane`, and nothing else",
                |RawShadowSampling { eval_id, rate, lane }| {
                    Some(ShadowSampling { eval_id, rate: Rate::new(rate)?, lane })
                },
            )?,
        })
    }

    /// The first of these fields that would let through a lane that `outer` would not.
    pub fn looser_than(&self, outer: &Self) -> Option<&'static str> {
        let is_gated = outer.routing_mode == Some(RoutingMode::CheapestPassing);
        let samples = outer.min_sample_size.or(is_gated.then_some(Rules::DEFAULT_MIN_SAMPLE_SIZE));
        let (evals, lanes) =
            (self.eval_id.as_ref().zip(outer.eval_id.as_ref()), self.lanes.as_ref().zip(outer.lanes.as_ref()));
        let looser = [
            ("routing_mode", is_gated && self.routing_mode == Some(RoutingMode::Cheapest)),
            ("eval_id", evals.is_some_and(|(own, outer)| own != outer)),
            (
                "min_score",
                self.min_score.zip(outer.min_score).is_some_and(|(own, outer)| own.threshold() < outer.threshold()),
            ),
            ("min_sample_size", self.min_sample_size.zip(samples).is_some_and(|(own, outer)| own < outer)),
            ("lanes", lanes.is_some_and(|(own, outer)| own.iter().any(|lane| !outer.contains(lane)))),
        ];
        looser.into_iter().find_map(|(field, is_looser)| is_looser.then_some(field))
    }

    /// These fields, and where one is not given, that of `defaults`. Either can make the request restricted.
    pub fn or(&self, defaults: &Self) -> Self {
        let (own, defaults) = (self.clone(), defaults.clone());
        Self {
            routing_mode: own.routing_mode.or(defaults.routing_mode),
            eval_id: own.eval_id.or(defaults.eval_id),
            min_score: own.min_score.or(defaults.min_score),
            min_sample_size: own.min_sample_size.or(defaults.min_sample_size),
            lanes: own.lanes.or(defaults.lanes),
            restricted: own.restricted || defaults.restricted,
            shadow_sampling: own.shadow_sampling.or(defaults.shadow_sampling),
        }
    }
}

struct Fields<F>(F);

impl<'a, F: Fn(&str) -> Option<&'a [u8]>> Fields<F> {
    fn read<Raw: DeserializeOwned, T>(
        &self,
        field: &'static str,
        expected: &'static str,
        check: impl FnOnce(Raw) -> Option<T>,
    ) -> Result<Option<T>, RequestError> {
        let parse = |raw| serde_json::from_slice(raw).ok().and_then(check);
        (self.0)(field).map(|raw| parse(raw).ok_or(RequestError::Invalid { field, expected })).transpose()
    }
}

//! Lanes at providers other than OpenAI, and routes that mix them.

mod abilities;
mod anthropic;
mod contracts;
mod quirks;

use crate::support::*;

/// A provider on the simulator under each preset's name, with one lane `NAME:m`.
pub(crate) fn on_presets(models: &Models, presets: &[&str]) -> Config {
    let url = models.provider.base_url();
    presets.iter().fold(Config::new(models), |config, name| {
        config.with(&format!(
            "providers.{name} = {{ base_url = '{url}', api_key_env = 'SIM_KEY' }}
             lanes.'{name}:m'.price = {{ input = 1.0, output = 2.0 }}"
        ))
    })
}

async fn start(presets: &[&str], overlay: &str) -> (Models, Gateway) {
    let models = Models::start().await;
    let gateway = on_presets(&models, presets).with(overlay).start().await;
    (models, gateway)
}

fn weather_tool() -> Value {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    json!({"type": "function", "function": {"name": "weather", "description": "Today's.", "parameters": parameters}})
}

/// The second step of a tool loop, whose assistant message also has these members.
fn tool_loop(extra: Value) -> Value {
    let call =
        json!({"id": "call_0123456789abcdef", "type": "function", "function": {"name": "weather", "arguments": "{}"}});
    let mut asked = json!({"role": "assistant", "content": null, "tool_calls": [call]});
    asked.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    let result = json!({"role": "tool", "tool_call_id": "call_0123456789abcdef", "content": "Sunny."});
    json!({"tools": [weather_tool()], "messages": [{"role": "user", "content": "Weather?"}, asked, result]})
}

fn with_part(part: Value) -> Value {
    json!({"messages": [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, part]}]})
}

fn picture() -> Value {
    with_part(json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}))
}

fn structured() -> Value {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": false});
    json!({"response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema": schema}}})
}

//! Finds the JSON in a text that was pasted from a terminal.

use serde_json::Value;

use crate::{limits, text};

/// Returns where the first line that opens a JSON object starts. A prompt or a warning may come
/// before.
pub(crate) fn start(text: &str) -> Option<usize> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with('{') {
            let after_brace = text[offset..].trim_start()[1..].trim_start();
            if after_brace.is_empty() || after_brace.starts_with(['"', '}', '“']) {
                return Some(offset);
            }
        }
        offset += line.len();
    }
    None
}

/// Says on which line of a file its JSON is broken. `above` is the text before that JSON.
pub(crate) fn explain(error: &serde_json::Error, above: &str) -> String {
    let line = error.line() + above.matches('\n').count();
    let cause = error.to_string();
    format!(
        "line {line}: broken JSON: {:.200}",
        cause.split(" at line ").next().unwrap_or_default()
    )
}

/// Returns the JSON object in a text, whatever stands above and below it.
pub(crate) fn object(text: &str) -> Result<Value, String> {
    let first = start(text).ok_or("it holds no JSON object")?;
    limits::check_json(&text.as_bytes()[first..])?;
    let mut documents = serde_json::Deserializer::from_str(&text[first..]).into_iter::<Value>();
    let json = documents
        .next()
        .ok_or("it holds no JSON object")?
        .map_err(|error| explain(&error, &text[..first]))?;
    let above = &text[..first];
    let document = &text[first..first + documents.byte_offset()];
    for (line, number) in document.lines().zip(1 + above.matches('\n').count()..) {
        text::check_decoded(line).map_err(|cause| format!("line {number}: {cause}"))?;
    }
    if start(&text[first + documents.byte_offset()..]).is_some() {
        return Err("it holds several JSON documents; keep each in a file of its own".into());
    }
    Ok(json)
}

/// Returns a string or a number as text. The vendor's JSON quotes numbers at will.
pub(crate) fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

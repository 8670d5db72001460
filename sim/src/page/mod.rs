//! A replay as one self-contained HTML page.
//!
//! The run goes into the page as JSON, and `page.js` draws it. That script makes only text nodes
//! of it, so nothing that a user wrote can become markup.

mod causes;
mod footprint;
mod lanes;
mod recording;
mod scenario;
mod scope;

use serde_json::Value;

fn assemble(title: &str, transcript: &str, run: &Value) -> String {
    format!(
        include_str!("page.html"),
        title = escape(title),
        style = include_str!("page.css"),
        transcript = escape(transcript),
        // No `<` is left to end the script or to open a comment in it.
        run = run.to_string().replace('<', "\\u003c"),
        script = include_str!("page.js"),
    )
}

/// Text for an element's content. It is not fit for an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

//! Whether a recorded value is the one that the engine makes now.

use mountright_engine::recording::is_placeholder;
use serde_json::Value;

/// Where two values first differ and how, if they do.
///
/// Hidden text that came from outside is a placeholder on both sides, and must be the same one.
/// Text that the engine makes is in the clear in a replay, and any placeholder may stand for it.
pub(super) fn first_difference(recorded: &Value, replayed: &Value) -> Option<String> {
    descend(recorded, replayed).map(|(path, old, new)| format!("{path} was {old}, and is {new}"))
}

fn descend<'a>(old: &'a Value, new: &'a Value) -> Option<(String, &'a Value, &'a Value)> {
    match (old, new) {
        (Value::String(old), Value::String(new)) if is_placeholder(old) && !is_placeholder(new) => {
            None
        }
        (Value::Array(olds), Value::Array(news)) if olds.len() == news.len() => {
            olds.iter().zip(news).enumerate().find_map(|(at, (old, new))| {
                descend(old, new).map(|(path, old, new)| (format!("[{at}]{path}"), old, new))
            })
        }
        (Value::Object(olds), Value::Object(news))
            if olds.len() == news.len() && olds.keys().all(|key| news.contains_key(key)) =>
        {
            olds.iter().find_map(|(key, old)| {
                descend(old, &news[key]).map(|(path, old, new)| (format!(".{key}{path}"), old, new))
            })
        }
        _ => (old != new).then(|| (String::new(), old, new)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_placeholder_stands_for_the_engines_text_and_for_no_other_placeholder() {
        let recorded = json!({"a": [1, "<redacted 1>"]});
        let against = |last| first_difference(&recorded, &json!({"a": [1, last]}));
        assert_eq!(against(json!("<redacted 1>")), None);
        assert_eq!(against(json!("mount a tmpfs")), None);
        assert_eq!(
            against(json!("<redacted 2>")).unwrap(),
            r#".a[1] was "<redacted 1>", and is "<redacted 2>""#
        );
        assert!(against(json!(null)).is_some());
    }
}

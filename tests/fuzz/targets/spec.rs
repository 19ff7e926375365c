//! Any spec loads or is refused, references stay at its origin, and each tool can be listed and can validate.
#![no_main]

use serde_json::{Map, Value, json};
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, Handler};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(handler) = toolgate_fuzz::load_spec(input) else { return };
    for tool in handler.tools().tools() {
        let listed = format!(r#"{{"name":"tool"{}}}"#, tool.listed(OutputForm::Object).concat());
        let listed: Value = serde_json::from_str(&listed).unwrap();
        assert_eq!(listed["inputSchema"]["type"], "object");
        assert!(listed.get("outputSchema").is_none_or(|schema| schema["type"] == "object"));
        for value in [json!("text"), json!({"name": [1, {}]})] {
            let values: Map<_, _> =
                tool.parameters.iter().map(|parameter| (parameter.argument.clone(), value.clone())).collect();
            tool.input.violations_in(Arguments::from(values).root());
        }
    }
});

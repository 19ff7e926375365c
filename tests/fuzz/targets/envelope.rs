//! What the gateway reads in a request is what serde_json reads in it.
#![no_main]

use bytes::Bytes;
use serde_json::Value;
use toolgate::fuzzing::{Incoming, Message, parse};
use toolgate_core::json::{Document, JsonError};

const DEPTH: usize = 64;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let expected = serde_json::from_slice::<Value>(input);
    let read = Document::parse(&Bytes::copy_from_slice(input), DEPTH).map(|document| document.root().to_value());
    match (read, &expected) {
        (Ok(value), _) => assert_eq!(&value, expected.as_ref().unwrap()),
        (Err(JsonError::Syntax(why)), Ok(_)) => panic!("JSON was refused: {why}"),
        _ => {}
    }
    match (parse(&Bytes::copy_from_slice(input), DEPTH), expected) {
        (Ok(Incoming::One(message)), Ok(expected)) => compare(&message, &expected),
        (Ok(Incoming::Batch(messages)), Ok(expected)) => {
            assert_eq!(messages.len(), expected.as_array().unwrap().len());
            messages.iter().enumerate().for_each(|(index, message)| compare(message, &expected[index]));
        }
        // A number that is only passed over may be of any size.
        (Ok(_), Err(why)) => assert!(why.to_string().starts_with("number out of range"), "{why}"),
        (Err(_), _) => {}
    }
});

fn compare(message: &Message, expected: &Value) {
    let value_of = |text: &[u8]| serde_json::from_slice::<Value>(text).unwrap();
    let request = match message {
        Message::Request(request) => request,
        Message::Response { text, .. } => return assert_eq!(&value_of(text), expected),
        Message::Invalid(..) => return,
    };
    let params = &expected["params"];
    assert_eq!(expected["jsonrpc"], "2.0");
    assert_eq!(expected["method"], request.method.as_str());
    assert_eq!(request.id.as_deref().map(value_of).as_ref(), expected.get("id"));
    assert_eq!(request.name.as_deref(), params["name"].as_str());
    assert!(request.params().iter().all(|(key, value)| params[key] == *value));

    // The arguments that rules see are the ones that are sent.
    let arguments = Value::from(params["arguments"].as_object().cloned().unwrap_or_default());
    let mut sent = Vec::new();
    request.arguments.write(&mut sent);
    assert_eq!((request.arguments.as_value(), &value_of(&sent)), (&arguments, &arguments));
}

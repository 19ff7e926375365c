//! A client's id gives back just what was registered, and nothing if it is cut. One that is a URL has one spelling.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(input) = str::from_utf8(input) else { return };
    toolgate::fuzzing::login::client_id(input);
});

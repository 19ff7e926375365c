//! A metadata document is taken only if it names its own URL and has no secret, and its name is one plain line.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(input) = str::from_utf8(input) else { return };
    toolgate::fuzzing::login::client_document(input);
});

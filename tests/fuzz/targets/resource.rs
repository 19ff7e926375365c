//! A `resource` names a server or the console only if it is one of their URLs at this gateway.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(input) = str::from_utf8(input) else { return };
    toolgate::fuzzing::login::resource(input);
});

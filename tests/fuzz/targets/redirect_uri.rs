//! Two redirect URIs match only if they are the same, or a browser takes both to loopback and only the port differs.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(input) = str::from_utf8(input) else { return };
    toolgate::fuzzing::login::redirect_uri(input);
});

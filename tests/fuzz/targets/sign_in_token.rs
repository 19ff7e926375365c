//! A code or a refresh token gives back its sign-in and generation, and neither is ever taken for the other.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(input) = str::from_utf8(input) else { return };
    toolgate::fuzzing::login::sign_in_token(input);
});

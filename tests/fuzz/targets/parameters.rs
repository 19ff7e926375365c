//! A query or a form is refused only if a parameter has two values, and otherwise each has the one that was sent.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolgate::fuzzing::login::parameters(input));

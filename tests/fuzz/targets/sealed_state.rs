//! Sealed state opens as it was sealed, and only for what it was bound to. Nothing else opens.
#![no_main]

use std::sync::LazyLock;

use toolgate::fuzzing::Sealer;
use toolgate_core::crypto::digest;

static SEALER: LazyLock<Sealer> = LazyLock::new(|| Sealer::new(&["n".repeat(32), "o".repeat(32)]).unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some([first, second, edit, content]) = toolgate_fuzz::lines(input) else { return };
    let bound_to = [first.as_bytes(), second.as_bytes()];
    let sealed = SEALER.seal(digest(&bound_to), content.as_bytes());
    assert_eq!(SEALER.open(digest(&bound_to), &sealed).unwrap().content, content.as_bytes());
    assert_eq!(SEALER.open(digest(&[second.as_bytes(), first.as_bytes()]), &sealed).is_some(), first == second);
    assert!(SEALER.open(digest(&[&bound_to.concat()]), &sealed).is_none());

    // The fuzzer can learn an earlier sealing from comparisons, so this one may rightly open.
    SEALER.open(digest(&bound_to), content);

    // State is used once, so it must not have a second spelling either.
    let (start, end) = sealed.split_at(input.len() % sealed.len());
    let last = sealed.len() - 1;
    for changed in [start, &[start, edit, end].concat(), &[&sealed, edit].concat(), &[&sealed[..last], edit].concat()] {
        assert_eq!(SEALER.open(digest(&bound_to), changed).is_some(), changed == sealed, "{changed}");
    }
});

//! A tool acts with its caller's authority: providers, rules, bindings, credentials and confirmation.

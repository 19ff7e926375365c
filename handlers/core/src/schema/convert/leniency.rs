//! Which conversions are safe depends on what a call does.

/// What may be left out or added. A value's type is converted in any call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leniency {
    /// An optional field that is `""` is left out.
    pub omits_empty: bool,
    /// An optional field that is null is left out.
    pub omits_null: bool,
    /// A required field that is missing gets its default.
    pub fills_defaults: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversions {
    pub outside_body: Leniency,
    /// For the fields, at any depth, of the argument `body`.
    pub in_body: Leniency,
    /// How deeply the arguments may be nested once JSON in a string has been parsed.
    pub max_depth: usize,
}

impl Conversions {
    /// For a tool that takes its arguments as they are, and is no HTTP request.
    pub fn of_function(is_read_only: bool, max_depth: usize) -> Self {
        let leniency = Leniency { omits_empty: is_read_only, omits_null: true, fills_defaults: true };
        Self { outside_body: leniency, in_body: leniency, max_depth }
    }
}

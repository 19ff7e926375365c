//! What the circuit breaker is told about a call, and the digests by which it tells calls apart.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use serde_json::{Map, Value};
use toolgate_core::{Arguments, Call, Caller};

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub server: &'a str,
    /// Where the call goes. It may be empty if all calls of the source go to one place.
    pub address: &'a str,
    /// The name of a tool or a prompt, or the URI of a resource.
    pub tool: &'a str,
    pub caller: Option<&'a Caller>,
    pub input: Input<'a>,
}

/// What the caller chose.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Arguments(&'a Arguments),
    /// The parameters of a request about a prompt or a resource.
    Params(&'a Map<String, Value>),
}

#[derive(Clone, Copy)]
pub(super) struct Digests {
    pub address: u64,
    pub tool: u64,
    /// Anonymous callers cannot be told apart, so there this stands for the tool and its arguments.
    pub caller: u64,
    /// Who may have made the call fail on purpose. All anonymous calls with arguments could be from one person. One
    /// without arguments is nobody's doing, and so is a witness of its own.
    pub witness: u64,
}

impl<'a> Attempt<'a> {
    pub fn new(call: Call<'a>, address: &'a str) -> Self {
        let input = Input::Arguments(call.arguments);
        Self { server: call.server, address, tool: call.name, caller: call.caller, input }
    }

    pub(super) fn digests(&self, hasher: &RandomState) -> Digests {
        let (address, tool) = (hasher.hash_one(self.address), hasher.hash_one(self.tool));
        if let Some(caller) = self.caller {
            let caller = hasher.hash_one(caller.id());
            return Digests { address, tool, caller, witness: caller };
        }
        let (input, is_empty) = match self.input {
            Input::Arguments(arguments) => {
                let mut text = Vec::new();
                arguments.write(&mut text);
                (hasher.hash_one(&text), text == b"{}")
            }
            Input::Params(params) => (hasher.hash_one(params), params.is_empty()),
        };
        let caller = hasher.hash_one((tool, input));
        Digests { address, tool, caller, witness: if is_empty { caller } else { 0 } }
    }
}

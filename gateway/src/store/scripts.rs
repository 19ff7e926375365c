//! What the Lua scripts have in common: the names of their keys, and each server's share of Redis's memory.
//!
//! What a server holds is listed in sets that are ordered by expiry. Windows, sessions and tickets each have a share.

use redis::Script;
use toolgate_core::crypto::hex;

/// A server may hold this much, however little is free. The last quarter of `maxmemory` is kept for it.
const GUARANTEED_BYTES: usize = 128 << 10;
/// The share in a Redis that has no `maxmemory`.
const FIXED_SHARE_BYTES: usize = 512 << 20;

/// Keys with the same `tag` are in one hash slot, which Redis Cluster requires of the keys of a script.
pub(super) fn key_name(tag: &[u8], name: &str) -> String {
    format!("toolgate:{{{}}}:{name}", hex(tag))
}

/// A script that may use these functions:
///
/// - `count(set)` removes the set's expired members, and counts the rest.
/// - `enlist(set, key, lifetime)` makes `key` a member for so many milliseconds.
/// - `fits(bytes)` is whether a server may hold that much. A share is a quarter of what is still free, so all three of
///   one server leave room for the next.
/// - `history()` names Redis's data. It changes at a restart or a failover, either of which can undo writes.
pub(super) fn script(body: &str) -> Script {
    Script::new(&format!(
        r"local clock
        local function now()
            if not clock then
                local time = redis.call('TIME')
                clock = time[1] * 1000 + math.floor(time[2] / 1000)
            end
            return clock
        end
        local function count(set)
            redis.call('ZREMRANGEBYSCORE', set, '-inf', now())
            return redis.call('ZCARD', set)
        end
        local function enlist(set, key, lifetime)
            redis.call('ZADD', set, now() + lifetime, key)
            if redis.call('PTTL', set) < tonumber(lifetime) then redis.call('PEXPIRE', set, lifetime) end
        end
        local function fits(bytes)
            if bytes <= {GUARANTEED_BYTES} then return true end
            local memory = redis.call('INFO', 'memory')
            local limit = tonumber(string.match(memory, '\nmaxmemory:(%d+)') or 0)
            if limit == 0 then return bytes <= {FIXED_SHARE_BYTES} end
            local used = tonumber(string.match(memory, '\nused_memory:(%d+)') or 0)
            return bytes <= (limit * 3 / 4 - used) / 4
        end
        local function history()
            return string.match(redis.call('INFO', 'replication'), '\nmaster_replid:(%w+)')
        end
        {body}"
    ))
}

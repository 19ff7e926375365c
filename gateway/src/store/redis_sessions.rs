//! Keeping the records of sessions in Redis.
//!
//! A record is a hash. Redis has no empty hashes, so each has a field whose name is empty. A large record also counts as
//! a number of blocks, each of which takes as much as a small record.

use std::sync::LazyLock;

use async_trait::async_trait;
use redis::{Script, ScriptInvocation};
use toolgate_core::crypto::hex;

use super::redis::{Redis, Unavailable};
use super::scripts::{key_name, script};
use super::sessions::{Change, FIELD_BYTES, Fields, Lease, RECORD_BYTES, Sessions};

/// About what a small record or a block takes, with its members in the sets.
const BLOCK_BYTES: usize = RECORD_BYTES + 256;

/// `KEYS` are a record, the sets of its group's records and blocks, and perhaps the same two of its owner. `ARGV[1]` is
/// the idle timeout.
fn session_script(body: &str) -> Script {
    script(&format!(
        "local record = KEYS[1]
        local function size_of(fields)
            local bytes = 0
            for i = 1, #fields, 2 do bytes = bytes + {FIELD_BYTES} + #fields[i] + #fields[i + 1] end
            return bytes
        end
        local function blocks_in(bytes) return math.floor(bytes / {RECORD_BYTES}) end
        local function has_room(more)
            local function bytes(i) return (count(KEYS[i]) + count(KEYS[i + 1]) + more) * {BLOCK_BYTES} end
            if not KEYS[4] then return fits(bytes(2)) end
            return fits(math.max(bytes(2), 2 * bytes(4)))
        end
        local function prolong(blocks)
            redis.call('PEXPIRE', record, ARGV[1])
            for i = 2, #KEYS, 2 do
                enlist(KEYS[i], record, ARGV[1])
                for block = 1, blocks do enlist(KEYS[i + 1], record .. block, ARGV[1]) end
            end
        end
        local function release(first, last)
            for i = 3, #KEYS, 2 do
                for block = first, last do redis.call('ZREM', KEYS[i], record .. block) end
            end
        end
        {body}"
    ))
}

/// `ARGV[2]` and `ARGV[3]` are the most records that the group and the owner may have.
static CREATE: LazyLock<Script> = LazyLock::new(|| {
    session_script(
        "if count(KEYS[2]) >= tonumber(ARGV[2]) then return 0 end
        if KEYS[4] and count(KEYS[4]) >= tonumber(ARGV[3]) then return 0 end
        if not has_room(1) then return 0 end
        redis.call('HSET', record, '', '')
        prolong(0)
        return 1",
    )
});

/// After the idle timeout, `ARGV` may have a field to remove, or a field and its value. Returns the fields, or nil if
/// there is no room for them.
static RENEW: LazyLock<Script> = LazyLock::new(|| {
    session_script(
        "local fields = redis.call('HGETALL', record)
        if #fields == 0 then return fields end
        local bytes = size_of(fields)
        local name, value = ARGV[2], ARGV[3]
        if name then
            local before = blocks_in(bytes)
            local replaced = redis.call('HGET', record, name)
            if replaced then bytes = bytes - size_of({name, replaced}) end
            if value then bytes = bytes + size_of({name, value}) end
            local after = blocks_in(bytes)
            if after > before and not has_room(after - before) then return false end
            release(after + 1, before)
            if value then redis.call('HSET', record, name, value) else redis.call('HDEL', record, name) end
            fields = redis.call('HGETALL', record)
        end
        prolong(blocks_in(bytes))
        return fields",
    )
});

static REMOVE: LazyLock<Script> = LazyLock::new(|| {
    session_script(
        "release(1, blocks_in(size_of(redis.call('HGETALL', record))))
        for i = 2, #KEYS, 2 do redis.call('ZREM', KEYS[i], record) end
        return redis.call('DEL', record)",
    )
});

fn invocation_for<'a>(script: &'a Script, lease: &Lease) -> ScriptInvocation<'a> {
    let tag = &lease.group[..8];
    let mut invocation = script.key(key_name(tag, &hex(&lease.key)));
    invocation.key(key_name(tag, "sessions")).key(key_name(tag, "blocks"));
    if let Some(owner) = &lease.owner {
        let owner = hex(owner);
        invocation.key(key_name(tag, &format!("sessions:{owner}"))).key(key_name(tag, &format!("blocks:{owner}")));
    }
    invocation.arg(lease.idle_timeout.as_millis() as u64);
    invocation
}

#[async_trait]
impl Sessions for Redis {
    async fn create(&self, lease: &Lease, max: usize, max_for_owner: usize) -> Result<bool, Unavailable> {
        let mut invocation = invocation_for(&CREATE, lease);
        invocation.arg(max).arg(max_for_owner);
        self.invoke(&invocation).await
    }

    async fn renew(&self, lease: &Lease, change: Change<'_>) -> Result<Option<Fields>, Unavailable> {
        let mut invocation = invocation_for(&RENEW, lease);
        let invocation = match change {
            Change::Nothing => &mut invocation,
            Change::Set { name, value } => invocation.arg(name).arg(value),
            Change::Remove { name } => invocation.arg(name),
        };
        let mut fields = self.invoke::<Option<Fields>>(invocation).await?.ok_or(Unavailable)?;
        if fields.remove("").is_none() {
            return Ok(None);
        }
        Ok(Some(fields))
    }

    async fn remove(&self, lease: &Lease) -> Result<(), Unavailable> {
        self.invoke::<u64>(&invocation_for(&REMOVE, lease)).await.map(drop)
    }
}

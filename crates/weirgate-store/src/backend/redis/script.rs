//! Expectations and writes as one script call, which Redis runs whole and which never leaves a key without its expiry.

use std::collections::BTreeMap;

use redis::{Cmd, cmd};

use crate::{
    backend::{Expect, Write},
    key::Key,
};

/// Sent in full each time: it is short, and there is no script cache to go missing in a failover.
///
/// `ARGV` is a list of steps: a word, an index into `KEYS`, a count, and that many arguments.
const SCRIPT: &str = "\
local i = 1
while i <= #ARGV do
 local word, key, last = ARGV[i], KEYS[ARGV[i+1]+0], i+2+ARGV[i+2]
 if word == 'is' then
  if redis.call('HGET', key, ARGV[i+3]) ~= ARGV[i+4] then return 0 end
 elseif word == 'has' then
  if redis.call('HEXISTS', key, ARGV[i+3]) ~= ARGV[i+4]+0 then return 0 end
 elseif word == 'len' then
  if redis.call('HLEN', key) ~= ARGV[i+3]+0 then return 0 end
 elseif word == 'hint' then
  redis.pcall('PUBLISH', ARGV[i+3], '')
 else
  redis.call(word, key, unpack(ARGV, i+3, last))
 end
 i = last+1
end
return 1";

/// Lua unpacks at most 8,000 values. The number is even, to keep fields with their values.
const MOST_ARGUMENTS: usize = 1000;

#[derive(Default)]
pub(super) struct Script<'a> {
    keys: BTreeMap<&'a Key, usize>,
    steps: Cmd,
}

impl<'a> Script<'a> {
    pub(super) fn expect(&mut self, expect: &'a Expect) {
        match expect {
            Expect::Field { key, field, value: Some(value) } => self.step("is", key, &[field.as_bytes(), value]),
            Expect::Field { key, field, value: None } => self.step("has", key, &[field.as_bytes(), b"0"]),
            Expect::Present { key, field } => self.step("has", key, &[field.as_bytes(), b"1"]),
            Expect::Len { key, len } => self.step("len", key, &[len.to_string().as_bytes()]),
        }
    }

    pub(super) fn write(&mut self, write: &'a Write) {
        match write {
            Write::Set { key, fields, keep } => {
                let pairs: Vec<&[u8]> = fields.iter().flat_map(|(field, value)| [field.as_bytes(), value]).collect();
                pairs.chunks(MOST_ARGUMENTS).for_each(|pairs| self.step("HSET", key, pairs));
                if let Some(keep) = keep {
                    self.step("PEXPIRE", key, &[crate::backend::millis(*keep).to_string().as_bytes()]);
                }
            }
            Write::SetNew { key, fields } => {
                fields.iter().for_each(|(field, value)| self.step("HSETNX", key, &[field.as_bytes(), value]));
            }
            Write::Remove { key, fields } => {
                let fields: Vec<&[u8]> = fields.iter().map(String::as_bytes).collect();
                fields.chunks(MOST_ARGUMENTS).for_each(|fields| self.step("HDEL", key, fields));
            }
            Write::Delete(key) => self.step("DEL", key, &[]),
            Write::Hint(key) => _ = self.steps.arg("hint").arg(0).arg(1).arg(&key.0),
        }
    }

    /// The call. It answers 1 if it wrote, and 0 if an expectation failed.
    pub(super) fn command(self) -> Cmd {
        let mut keys: Vec<_> = self.keys.into_iter().collect();
        keys.sort_by_key(|(_, index)| *index);
        let mut command = cmd("EVAL");
        command.arg(SCRIPT).arg(keys.len());
        for (key, _) in keys {
            command.arg(&key.0);
        }
        for argument in self.steps.args_iter() {
            if let redis::Arg::Simple(bytes) = argument {
                command.arg(bytes);
            }
        }
        command
    }

    fn step(&mut self, word: &str, key: &'a Key, arguments: &[&[u8]]) {
        let next = self.keys.len() + 1;
        self.steps.arg(word).arg(*self.keys.entry(key).or_insert(next)).arg(arguments.len()).arg(arguments);
    }
}

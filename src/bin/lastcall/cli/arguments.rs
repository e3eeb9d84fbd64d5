//! Sorting the words of a command line into flags, their values, and one operand or a command.
//!
//! Words stay `OsString`s, as a folder's name need not be UTF-8.

use std::ffi::{OsStr, OsString};
use std::iter::{Peekable, once};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use lastcall::settings::Value;

use super::settings::{self, Setting};
use super::suggestion;
use crate::control::Question;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Serve,
    Run,
    Probe,
    Ask(Question),
    Help,
    Version,
}

pub struct Flag {
    pub setting: &'static Setting,
    pub value: OsString,
}

pub struct Arguments {
    pub action: Action,
    pub flags: Vec<Flag>,
    /// The folder to serve, or what to probe.
    pub operand: Option<OsString>,
    /// The application to run, and its own arguments.
    pub command: Vec<OsString>,
}

type Words<'a> = Peekable<slice::Iter<'a, OsString>>;

impl Arguments {
    pub fn read(words: &[OsString]) -> Result<Arguments, String> {
        let action =
            match words.first().cloned().unwrap_or_default().to_ascii_lowercase().as_bytes() {
                b"run" => Action::Run,
                b"probe" => Action::Probe,
                // Even beside a folder of that name, which a deploy script must never publish.
                b"deploy" => Action::Ask(Question::Deploy),
                b"status" => Action::Ask(Question::Status),
                _ => return Arguments::sort(Action::Serve, words),
            };
        let arguments = Arguments::sort(action, &words[1..])?;
        // With nothing to run, the word can still be the name of a folder to serve.
        let lacks_command = arguments.action == Action::Run && arguments.command.is_empty();
        if lacks_command && !words.contains(&"--".into()) && Path::new(&words[0]).is_dir() {
            return Arguments::sort(Action::Serve, words);
        }
        Ok(arguments)
    }

    fn sort(action: Action, words: &[OsString]) -> Result<Arguments, String> {
        let mut words = words.iter().peekable();
        let mut sorted =
            Arguments { action, flags: Vec::new(), operand: None, command: Vec::new() };
        while let Some(word) = words.next() {
            match word.as_bytes() {
                b"-h" | b"--help" => return Ok(Arguments { action: Action::Help, ..sorted }),
                b"-V" | b"--version" => return Ok(Arguments { action: Action::Version, ..sorted }),
                b"--json" if action == Action::Ask(Question::Status) => {
                    sorted.action = Action::Ask(Question::StatusAsJson);
                }
                b"--" if action == Action::Run => {
                    sorted.command = words.by_ref().cloned().collect()
                }
                b"--" => words.try_for_each(|word| sorted.add_operand(word))?,
                _ if is_flag(word) => sorted.add_flag(word, &mut words)?,
                // From the command's name on, the flags are its own.
                _ if action == Action::Run => {
                    sorted.command = once(word).chain(&mut words).cloned().collect()
                }
                _ => sorted.add_operand(word)?,
            }
        }
        Ok(sorted)
    }

    fn add_operand(&mut self, word: &OsStr) -> Result<(), String> {
        let what = match self.action {
            Action::Ask(_) => {
                return Err(format!("unexpected {word:?}: name the server by --port or --listen"));
            }
            Action::Probe => "path or URL",
            _ => "folder",
        };
        let Some(first) = self.operand.replace(word.into()) else { return Ok(()) };
        let advice =
            suggestion::for_port(word).or(suggestion::for_port(&first)).unwrap_or_default();
        Err(format!("give one {what}, not both {first:?} and {word:?}{advice}"))
    }

    fn add_flag(&mut self, word: &OsStr, rest: &mut Words) -> Result<(), String> {
        let (flag, attached) = split(word.as_bytes());
        let flag = String::from_utf8_lossy(flag);
        let setting = settings::with_flag(&flag).ok_or_else(|| suggestion::no_such_flag(&flag))?;
        let value = match attached {
            Some(value) => OsStr::from_bytes(value),
            None if setting.is_switch() => self.value_of_switch(setting.name(), rest)?,
            None => rest.next_if(|it| !is_flag(it)).ok_or_else(|| no_value(&flag, rest))?,
        };
        self.flags.push(Flag { setting, value: value.into() });
        Ok(())
    }

    /// A switch takes the next word only if that says on or off, so a folder may follow it.
    fn value_of_switch<'a>(&self, name: &str, rest: &mut Words<'a>) -> Result<&'a OsStr, String> {
        if let Some(value) = rest.next_if(|word| Value::new(name, word).switch().is_ok()) {
            return Ok(value);
        }
        match rest.peek().filter(|next| self.action == Action::Serve && !is_flag(next)) {
            Some(next) if !Path::new(next).is_dir() => Err(format!(
                "{name} cannot be {next:?}: it takes 1, 0 or no value, and no folder has that name"
            )),
            _ => Ok("1".as_ref()),
        }
    }
}

fn is_flag(word: &OsStr) -> bool {
    matches!(word.as_bytes(), [b'-', _, ..])
}

/// Parts a flag from the value that is attached to it, as in `--port=80`, `-p80` and `-H'A: b'`.
fn split(word: &[u8]) -> (&[u8], Option<&[u8]>) {
    match (word, word.iter().position(|&byte| byte == b'=')) {
        ([b'-', b'p', b'0'..=b'9', ..], _) => (&word[..2], Some(&word[2..])),
        ([b'-', b'H', first, ..], _) if *first != b'=' && word.contains(&b':') => {
            (&word[..2], Some(&word[2..]))
        }
        (_, Some(equals)) => (&word[..equals], Some(&word[equals + 1..])),
        (_, None) => (word, None),
    }
}

fn no_value(flag: &str, rest: &mut Words) -> String {
    match rest.peek().map(|next| next.to_string_lossy()) {
        Some(next) => {
            format!("{flag} needs a value; if {next:?} is that value, write {flag}={next}")
        }
        None => format!("{flag} needs a value"),
    }
}

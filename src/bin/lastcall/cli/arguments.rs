//! Sorting the words of a command line into flags, their values, and one operand or a command.
//!
//! Words stay `OsString`s, as a folder's name need not be UTF-8.

use std::ffi::{OsStr, OsString};
use std::iter::{Peekable, once};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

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

#[derive(Clone)]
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

pub fn read(words: Vec<OsString>) -> Result<Arguments, String> {
    let begins_with = |verb| words.first().is_some_and(|first| first.eq_ignore_ascii_case(verb));
    if begins_with("probe") {
        return sort(Action::Probe, &words[1..]);
    }
    // Even beside a folder of that name, which a deploy script must never publish.
    for (verb, question) in [("deploy", Question::Deploy), ("status", Question::Status)] {
        if begins_with(verb) {
            return sort(Action::Ask(question), &words[1..]);
        }
    }
    if begins_with("run") {
        let arguments = sort(Action::Run, &words[1..])?;
        // With nothing to run, the word can still be the name of a folder to serve.
        let lacks_command = arguments.action == Action::Run && arguments.command.is_empty();
        if !lacks_command || words.contains(&"--".into()) || !Path::new(&words[0]).is_dir() {
            return Ok(arguments);
        }
    }
    sort(Action::Serve, &words)
}

fn sort(action: Action, words: &[OsString]) -> Result<Arguments, String> {
    let mut words = words.iter().cloned().peekable();
    let mut arguments = Arguments { action, flags: Vec::new(), operand: None, command: Vec::new() };
    while let Some(word) = words.next() {
        match word.as_bytes() {
            b"-h" | b"--help" => return Ok(Arguments { action: Action::Help, ..arguments }),
            b"-V" | b"--version" => return Ok(Arguments { action: Action::Version, ..arguments }),
            b"--json" if matches!(action, Action::Ask(Question::Status)) => {
                arguments.action = Action::Ask(Question::StatusAsJson);
            }
            b"--" if action == Action::Run => arguments.command.extend(&mut words),
            b"--" => words.try_for_each(|word| arguments.add_operand(word))?,
            _ if is_flag(&word) => arguments.add_flag(&word, &mut words)?,
            // From the command's name on, the flags are its own.
            _ if action == Action::Run => arguments.command.extend(once(word).chain(&mut words)),
            _ => arguments.add_operand(word)?,
        }
    }
    Ok(arguments)
}

impl Arguments {
    fn add_operand(&mut self, word: OsString) -> Result<(), String> {
        if let Action::Ask(_) = self.action {
            return Err(format!("unexpected {word:?}: name the server by --port or --listen"));
        }
        let what = if self.action == Action::Probe { "path or URL" } else { "folder" };
        match self.operand.replace(word.clone()) {
            Some(first) => {
                let advice = suggestion::for_port(&word).or(suggestion::for_port(&first));
                let advice = advice.map(|it| format!("; {it}")).unwrap_or_default();
                Err(format!("give one {what}, not both {first:?} and {word:?}{advice}"))
            }
            None => Ok(()),
        }
    }

    fn add_flag(
        &mut self,
        word: &OsStr,
        rest: &mut Peekable<impl Iterator<Item = OsString>>,
    ) -> Result<(), String> {
        let (flag, attached) = split(word.as_bytes());
        let flag = String::from_utf8_lossy(flag);
        let setting = settings::with_flag(&flag).ok_or_else(|| suggestion::no_such_flag(&flag))?;
        let value = match attached {
            Some(value) => OsStr::from_bytes(value).into(),
            None if setting.is_switch() => self.value_of_switch(setting, rest)?,
            None => rest.next_if(|it| !is_flag(it)).ok_or_else(|| no_value(&flag, rest.peek()))?,
        };
        self.flags.push(Flag { setting, value });
        Ok(())
    }

    /// A switch takes the next word only if that says on or off, so a folder may follow it.
    fn value_of_switch(
        &self,
        setting: &Setting,
        rest: &mut Peekable<impl Iterator<Item = OsString>>,
    ) -> Result<OsString, String> {
        let is_value = |word: &OsString| Value::new(setting.name(), word).switch().is_ok();
        if let Some(value) = rest.next_if(is_value) {
            return Ok(value);
        }
        match rest.peek().filter(|next| self.action == Action::Serve && !is_flag(next)) {
            Some(next) if !Path::new(next).is_dir() => Err(format!(
                "{} cannot be {next:?}: it takes 1, 0 or no value, and no folder has that name",
                setting.name()
            )),
            _ => Ok("1".into()),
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

fn no_value(flag: &str, next: Option<&OsString>) -> String {
    match next.map(|next| next.to_string_lossy()) {
        Some(next) => {
            format!("{flag} needs a value; if {next:?} is that value, write {flag}={next}")
        }
        None => format!("{flag} needs a value"),
    }
}

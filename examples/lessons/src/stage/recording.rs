//! With `HTML=run.html`, every program that a lesson starts is traced, and that page plays them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::print;

/// The page lists the helpers last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Subject,
    Helper,
}

struct Recording {
    role: Role,
    title: String,
    file: PathBuf,
}

/// Of all the lessons that this process has run, since they share one page.
fn recordings() -> MutexGuard<'static, Vec<Recording>> {
    static RECORDINGS: Mutex<Vec<Recording>> = Mutex::new(Vec::new());
    RECORDINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn page() -> Option<PathBuf> {
    env::var_os("HTML").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Where `command` is to write its trace, if a page is wanted. The files stay, beside the program.
pub fn next_file(
    program: &Path,
    way: &str,
    role: Role,
    command: &Command,
) -> Result<Option<PathBuf>> {
    if page().is_none() {
        return Ok(None);
    }
    let mut recordings = recordings();
    let lesson = program.file_name().unwrap_or_default().to_string_lossy();
    let number =
        recordings.iter().filter(|it| it.title.split([' ', ',']).next() == Some(&lesson)).count();
    let folder = program.with_file_name("traces");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let file = folder.join(format!("{lesson}-{}.jsonl", number + 1));
    // Emptied, or a program that writes no trace would be given an earlier run's.
    fs::write(&file, "").with_context(|| format!("cannot write {}", file.display()))?;

    // A way may start several programs, which their arguments tell apart.
    let arguments = command.get_args().filter(|_| command.get_program() == program);
    let name = arguments.fold(lesson.into_owned(), |name, it| name + " " + &it.to_string_lossy());
    let mut title = match role {
        Role::Subject => format!("{name} · {way}"),
        Role::Helper => format!("{name} · only a helper, beside the {way}"),
    };
    if recordings.iter().any(|it| it.title == title) {
        title = format!("{name}, started again · {way}");
    }
    recordings.push(Recording { role, title, file: file.clone() });
    Ok(Some(file))
}

/// The player is run and not linked, so that a lesson without a page need not wait for it to build.
pub fn write_page() -> Result<()> {
    let Some(page) = page() else { return Ok(()) };
    let recordings = recordings();
    let is_written = |it: &&Recording| it.file.metadata().is_ok_and(|file| file.len() > 0);
    let mut written: Vec<_> = recordings.iter().filter(is_written).collect();
    written.sort_by_key(|it| it.role);
    if written.is_empty() {
        print("No program of this lesson ran a loop, so there is no trace to play.");
        return Ok(());
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--package", "timeline", "--", "--html"]).arg(&page);
    for Recording { title, file, .. } in written {
        cargo.arg("--title").arg(title).arg(file);
    }
    let status = cargo.stdout(Stdio::null()).status().context("cannot run cargo")?;
    ensure!(status.success(), "{} was not written", page.display());
    print(format_args!("To step through each way, open {} in a browser.", page.display()));
    Ok(())
}

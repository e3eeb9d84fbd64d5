//! The file that follows a trace as it grows, so that a process that is killed leaves one too.
//!
//! Each record is handed to the kernel as it is made, since any callback may be the one that never
//! returns. When the trace drops old records the file is written anew, so it has the same bound.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::process;

use super::recorder::Recorder;

/// Readers take `until`, in the first line, for the end of a trace that has no exit. It is set this
/// many microseconds ahead, so that it need not be written again for every record.
const UNTIL_AHEAD: u64 = 1000;

pub(super) struct TraceFile {
    path: PathBuf,
    /// `None` if it can only be written once, at the end.
    live: Option<Live>,
}

/// An open file, and how much of the trace it has.
struct Live {
    file: File,
    records: usize,
    dropped: u64,
    until: u64,
}

/// Creates the file, empty, to learn at the start whether that can be done.
pub(super) fn check(path: &Path) -> io::Result<()> {
    File::create(path).map(drop).map_err(|error| explain(path, error))
}

impl TraceFile {
    pub fn new(path: &Path, recorder: &Recorder) -> TraceFile {
        // Absolute, in case the program changes its directory.
        let mut this = TraceFile { path: path::absolute(path).unwrap_or(path.into()), live: None };
        // It tells of other clients and their requests.
        #[cfg(feature = "files")]
        crate::files::secrets::keep_path(path);
        // A pipe cannot be written anew, and a link such as /dev/stdout must not be replaced.
        if fs::symlink_metadata(path).is_ok_and(|it| it.is_file()) {
            this.rewrite(recorder).unwrap_or_else(|error| this.stop_following(error));
        }
        this
    }

    /// Writes what has been recorded since the last call.
    pub fn follow(&mut self, recorder: &Recorder) {
        let Some(live) = &mut self.live else { return };
        let written = match live.append(recorder) {
            Ok(false) => self.rewrite(recorder),
            appended => appended.map(drop),
        };
        written.unwrap_or_else(|error| self.stop_following(error));
    }

    /// A failure is logged: a trace is not worth an exit code.
    pub fn finish(&mut self, recorder: &Recorder) {
        if self.live.is_some() && self.rewrite(recorder).is_ok() {
            return;
        }
        self.live = None;
        if let Err(error) = fs::write(&self.path, recorder.to_lines()) {
            log::error!("{}", explain(&self.path, error));
        }
    }

    fn stop_following(&mut self, error: io::Error) {
        self.live = None;
        log::warn!("{}; the next try is when the loop ends", explain(&self.path, error));
    }

    /// Under another name first, so that a kill half-way leaves the old file whole.
    fn rewrite(&mut self, recorder: &Recorder) -> io::Result<()> {
        if self.is_taken() {
            self.path = with_suffix(&self.path, "");
        }
        let draft = with_suffix(&self.path, ".tmp");
        // A killed process may have left one, and in a container it had our pid.
        let _ = fs::remove_file(&draft);
        let mut file = File::create_new(&draft)?;
        let written = fs::metadata(&self.path)
            .map_or(Ok(()), |old| file.set_permissions(old.permissions()))
            .and_then(|()| file.write_all(recorder.to_lines().as_bytes()))
            .and_then(|()| fs::rename(&draft, &self.path));
        written.inspect_err(|_| _ = fs::remove_file(&draft))?;
        let (records, dropped) = (recorder.ring.records.len(), recorder.ring.dropped);
        self.live = Some(Live { file, records, dropped, until: 0 });
        Ok(())
    }

    /// Whether a newer process, such as the successor of a hot restart, has put its trace here.
    fn is_taken(&self) -> bool {
        let ours = self.live.as_ref().and_then(|live| live.file.metadata().ok());
        ours.zip(fs::metadata(&self.path).ok()).is_some_and(|(ours, it)| ours.ino() != it.ino())
    }
}

impl Live {
    /// `false` if that is not enough, because the trace has dropped records or the file has gone.
    fn append(&mut self, recorder: &Recorder) -> io::Result<bool> {
        if self.dropped != recorder.ring.dropped {
            return Ok(false);
        }
        let new = &recorder.ring.records[self.records..];
        let Some(last) = new.last() else { return Ok(true) };
        if last.at > self.until {
            if self.file.metadata()?.nlink() == 0 {
                return Ok(false);
            }
            self.until = last.at + UNTIL_AHEAD;
            self.file.write_all_at(recorder.head(self.until).as_bytes(), 0)?;
        }
        self.file.write_all(new.iter().map(|it| it.to_line()).collect::<String>().as_bytes())?;
        self.records += new.len();
        Ok(true)
    }
}

/// `trace.jsonl` becomes `trace.jsonl.4711`, and then `suffix`.
fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{}{suffix}", process::id()));
    name.into()
}

fn explain(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the trace to {}: {error}", path.display()))
}

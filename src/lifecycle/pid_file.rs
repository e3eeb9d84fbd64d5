//! The file that holds the pid of the process now serving.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{self, Path, PathBuf};
use std::process;

/// Dropping it removes the file, unless another process has put its own pid there.
pub(super) struct PidFile(PathBuf);

impl PidFile {
    pub fn write(path: &Path) -> io::Result<PidFile> {
        let written = path::absolute(path).and_then(|path| replace(&path).map(|()| PidFile(path)));
        written.map_err(|error| {
            let message = format!("cannot write PID_FILE {}: {error}", path.display());
            io::Error::new(error.kind(), message)
        })
    }

    /// Leaves the file for a successor to replace, so that it is never missing.
    #[cfg(feature = "restart")]
    pub fn leave(mut self) {
        self.0.clear();
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let mut found = [0; 16];
        let length = File::open(&self.0).and_then(|mut file| file.read(&mut found));
        if length.is_ok_and(|length| found[..length] == *our_line().as_bytes()) {
            // At worst it is stale, as after a crash.
            let _ = fs::remove_file(&self.0);
        }
    }
}

/// By renaming, so that a reader finds the old pid or the new one and never half of either.
fn replace(path: &Path) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|there| !there.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}.new", process::id()));
    // A crash may have left one. Opening that instead would follow it, were it a link.
    let _ = fs::remove_file(&draft);
    let written = File::create_new(&draft)?.write_all(our_line().as_bytes());
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn our_line() -> String {
    format!("{}\n", process::id())
}

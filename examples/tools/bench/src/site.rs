//! The folder that the file servers serve.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};

/// Started by root, nginx and h2o serve as `nobody`, who may be shut out of the checkout and of a
/// private `TMPDIR`.
const PARENT: &str = "/tmp";
/// lastcall caches no file that changed in the last 2 s, and a change time cannot be set back.
const AGEING: Duration = Duration::from_secs(3);

/// Each before those inside it.
const FOLDERS: [&str; 2] = ["assets", "assets/data"];
pub const SMALL: File = File { name: "1 KiB file", path: "assets/data/small.bin", size: 1 << 10 };
pub const MEDIUM: File =
    File { name: "100 KiB file", path: "assets/data/medium.bin", size: 100 << 10 };
pub const LARGE: File = File { name: "16 MiB file", path: "assets/data/large.bin", size: 16 << 20 };

#[derive(Clone, Copy, Debug)]
pub struct File {
    pub name: &'static str,
    /// Within the root.
    pub path: &'static str,
    size: usize,
}

impl File {
    pub fn contents(self) -> Vec<u8> {
        // The period is prime, so a piece sent from the wrong offset shows.
        (0..251).cycle().take(self.size).collect()
    }
}

/// A folder that every user can read. Dropping it removes it.
#[derive(Debug)]
pub struct Site {
    root: PathBuf,
}

impl Site {
    /// Returns once the files are old enough to be cached.
    pub fn create() -> Result<Site> {
        let root = Path::new(PARENT).join(format!("lastcall-bench-{}", process::id()));
        create_folder(&root)?;
        let site = Site { root };
        for folder in FOLDERS {
            create_folder(&site.root.join(folder))?;
        }
        for file in [SMALL, MEDIUM, LARGE] {
            let path = site.root.join(file.path);
            fs::write(&path, file.contents())?;
            fs::set_permissions(&path, Permissions::from_mode(0o644))?;
        }
        thread::sleep(AGEING);
        Ok(site)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.root);
    }
}

/// Open to all, whatever the umask.
fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir(path).with_context(|| format!("cannot create {}", path.display()))?;
    Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
}

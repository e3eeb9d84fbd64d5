//! A folder to serve, with room beside it for what must not be served.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use lastcall::files::Files;
use lastcall::testing::{TestClient, TestResponse};
use lastcall::{Handler, Loop};

/// Bytes with a prime period, so that a piece in the wrong place shows.
pub fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

/// The same files as a folder and as assets. Each holds its own path.
pub fn in_both_stores(paths: &[&'static str], test: impl Fn(Files)) {
    let site = Site::with(paths);
    test(site.files());
    test(Files::embedded(&Vec::from_iter(paths.iter().map(|&path| (path, path.as_bytes())))));
}

/// Dropping it removes it.
pub struct Site {
    pub root: PathBuf,
}

impl Site {
    /// Each of `files` holds its own path.
    pub fn with(files: &[&str]) -> Site {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name =
            format!("files-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let site = Site { root: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name).join("root") };
        fs::create_dir_all(&site.root).unwrap();
        files.iter().for_each(|path| site.write(path, path));
        site
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn open(&self, path: &str) -> File {
        File::options().write(true).open(self.root.join(path)).unwrap()
    }

    pub fn set_modified(&self, path: &str, seconds: u64) {
        self.open(path)
            .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
            .unwrap();
    }

    /// Makes `path` a symlink, in one step if it is already there.
    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        let new = self.root.join("../new-link");
        std::os::unix::fs::symlink(target, &new).unwrap();
        fs::rename(new, self.root.join(path)).unwrap();
    }

    pub fn files(&self) -> Files {
        Files::folder(&self.root).unwrap()
    }

    pub fn visitor(&self) -> Visitor {
        Visitor::of(self.files())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.root.parent().unwrap());
    }
}

/// A client of a handler, with no socket between them.
pub struct Visitor {
    lp: Loop,
    client: TestClient,
}

impl Visitor {
    pub fn of(handler: impl Handler) -> Visitor {
        let mut lp = Loop::with_manual_clock().unwrap();
        Visitor { client: TestClient::new(&mut lp, handler).unwrap(), lp }
    }

    pub fn ask(&mut self, method: &str, target: &str, headers: &[(&str, &str)]) -> TestResponse {
        self.client.request(&mut self.lp, method, target, headers, "").unwrap()
    }

    pub fn get(&mut self, target: &str) -> TestResponse {
        self.ask("GET", target, &[])
    }

    pub fn tag_of(&mut self, target: &str) -> String {
        self.get(target).header("etag").expect("an ETag").to_owned()
    }

    #[track_caller]
    pub fn expect_text(&mut self, target: &str, text: &str) {
        let response = self.get(target);
        assert_eq!((response.status(), &*response.text()), (200, text), "{target}");
    }

    #[track_caller]
    pub fn expect_status(&mut self, status: u16, targets: &[&str]) {
        for target in targets {
            assert_eq!(self.get(target).status(), status, "{target}");
        }
    }

    #[track_caller]
    pub fn expect_redirect(&mut self, target: &str, location: &str) {
        let response = self.get(target);
        assert_eq!((response.status(), response.header("location")), (301, Some(location)));
    }
}

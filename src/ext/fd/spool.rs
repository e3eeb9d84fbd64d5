//! Storing an upload, so that nothing acts on it until it is known to be whole.

use std::cell::{Cell, RefCell};
use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::Upload;
use crate::pool::Pool;
use crate::{HttpError, Loop};

type Callback = Box<dyn FnOnce(&mut Loop)>;

/// Stores `upload` in a file in `folder`, and calls `done` with that file once the whole request has
/// arrived, or else with the reason why it has not. It sets `upload`'s listeners.
///
/// The file reads from its start, and has no name, so nothing is left of it once it is closed, even
/// if this process is killed. It is written on `disk`, and the client waits for each piece. If it
/// cannot be written, the rest is discarded, and the error is 507 for a full disk and otherwise 500.
///
/// ```
/// use std::{fs::File, process::Command};
/// use lastcall::pool::{Pool, PoolLimits};
/// use lastcall::{Handler, Loop, Plan, child::Child, fd, handler};
///
/// let disk = Pool::new(&mut Loop::new()?, "disk", PoolLimits::default())?;
/// let print = handler(move |_, _, res| {
///     fd::spool(&res.request_body(), &disk, "/var/tmp", res.and_then(|lp, job: File, res| {
///         Child::spawn(lp, Command::new("lp").stdin(job))?;
///         res.status(202).end();
///         Ok(())
///     }));
/// });
/// let print = print.with_plan(Plan::stream());
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn spool<U: Upload>(
    upload: &U,
    disk: &Pool,
    folder: impl AsRef<Path>,
    done: impl FnOnce(&mut Loop, Result<File, HttpError>) + 'static,
) {
    let spool = Rc::new(Spool {
        disk: disk.clone(),
        file: RefCell::new(create_unnamed(folder.as_ref()).map(Arc::new)),
        size: Cell::new(0),
        is_writing: Cell::new(false),
        after_write: Cell::new(None),
    });
    let for_data = spool.clone();
    upload.listen(
        move |lp, upload, data| for_data.write(lp, upload, data),
        move |lp, ended| match ended {
            Ok(()) => spool.finish(lp, done),
            Err(error) => done(lp, Err(error)),
        },
    );
}

struct Spool {
    disk: Pool,
    /// A failure waits for the upload's end, as a browser reads no answer until it has sent it all.
    file: RefCell<Result<Arc<File>, HttpError>>,
    size: Cell<u64>,
    is_writing: Cell<bool>,
    after_write: Cell<Option<Callback>>,
}

impl Spool {
    fn write(self: &Rc<Self>, lp: &mut Loop, upload: &impl Upload, data: &[u8]) {
        let Ok(file) = self.file.borrow().clone() else { return };
        let (offset, data) =
            (self.size.replace(self.size.get() + data.len() as u64), data.to_vec());
        let (spool, upload) = (self.clone(), upload.clone());
        upload.pause();
        self.is_writing.set(true);
        let write = move |_: &mut ()| file.write_all_at(&data, offset);
        self.disk.run(lp, write, move |lp, ran| {
            if let Err(error) = ran.map_err(HttpError::from).and_then(|it| it.map_err(failure)) {
                drop(spool.file.replace(Err(error)));
            }
            spool.is_writing.set(false);
            match spool.after_write.take() {
                Some(finish) => finish(lp),
                None => upload.resume(),
            }
        });
    }

    /// A body ends with its last piece, even if that has paused it.
    fn finish(
        self: Rc<Self>,
        lp: &mut Loop,
        done: impl FnOnce(&mut Loop, Result<File, HttpError>) + 'static,
    ) {
        if self.is_writing.get() {
            let spool = self.clone();
            return self.after_write.set(Some(Box::new(move |lp| spool.finish(lp, done))));
        }
        let file = self.file.borrow().clone();
        done(lp, file.and_then(|file| file.try_clone().map_err(failure)));
    }
}

fn create_unnamed(folder: &Path) -> Result<File, HttpError> {
    let path = folder.join(format!(".upload-{:016x}", RandomState::new().hash_one(())));
    let created =
        OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&path);
    created
        .and_then(|file| fs::remove_file(&path).map(|()| file))
        .map_err(|why| failure(io::Error::new(why.kind(), format!("{}: {why}", folder.display()))))
}

fn failure(why: io::Error) -> HttpError {
    let cause = format!("cannot store an upload: {why}");
    match why.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            HttpError::new(507, "there is no room to store the upload").because(cause)
        }
        _ => HttpError::internal(cause),
    }
}

//! Storing an upload, so that nothing acts on it until it is known to be whole.

use std::cell::{Cell, RefCell};
use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use crate::pool::Pool;
use crate::stream::{Flow, Sink};
use crate::{BodyReader, HttpError, Loop};

/// Stores `upload` in a file in `folder`, and calls `done` with that file once the whole request has
/// arrived, or else with the reason why it has not. `upload` is a request's body, one file of a
/// form, or a form that has only one.
///
/// The file reads from its start, and has no name, so nothing is left of it once it is closed, even
/// if this process is killed. It is written on `disk`, and the client waits for that. If it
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
pub fn spool(
    upload: impl Into<BodyReader>,
    disk: &Pool,
    folder: impl AsRef<Path>,
    done: impl FnOnce(&mut Loop, Result<File, HttpError>) + 'static,
) {
    let (upload, place) = (upload.into(), Rc::new(RefCell::new(Weak::<Spool>::new())));
    let (callbacks, found) = (upload.callback_queue().clone(), place.clone());
    let (sink, stream) = Sink::new(upload.callback_queue(), move || {
        if let Some(spool) = found.borrow().upgrade() {
            callbacks.defer(|lp| spool.write(lp));
        }
    });
    let file = RefCell::new(create_unnamed(folder.as_ref()).map(Arc::new));
    let (size, is_writing) = Default::default();
    let spool = Rc::new(Spool { sink, disk: disk.clone(), file, size, is_writing });
    place.replace(Rc::downgrade(&spool));
    upload.pipe(&stream);
    upload.on_end(move |lp, ended| match ended {
        Ok(()) => stream.on_close(move |lp, _| {
            let file = spool.file.borrow().clone();
            done(lp, file.and_then(|file| file.try_clone().map_err(failure)));
        }),
        Err(error) => done(lp, Err(error)),
    });
}

struct Spool {
    sink: Sink,
    disk: Pool,
    /// A failure waits for the upload's end, as a browser reads no answer until it has sent it all.
    file: RefCell<Result<Arc<File>, HttpError>>,
    size: Cell<u64>,
    is_writing: Cell<bool>,
}

impl Spool {
    /// Gives the pool what is waiting, one piece at a time.
    fn write(self: Rc<Self>, lp: &mut Loop) {
        if self.is_writing.get() {
            return;
        }
        let Ok(file) = self.file.borrow().clone() else {
            return self.sink.close(Err(ErrorKind::Other.into()));
        };
        let mut data = Vec::new();
        self.sink.take(&mut data);
        match self.sink.flow() {
            _ if !data.is_empty() => {}
            Flow::Open => return,
            _ => return self.sink.close(Ok(())),
        }
        let offset = self.size.replace(self.size.get() + data.len() as u64);
        self.is_writing.set(true);
        let write = move |_: &mut ()| file.write_all_at(&data, offset).map_err(failure);
        self.disk.clone().run(lp, write, move |lp, ran| {
            if let Err(error) = ran {
                drop(self.file.replace(Err(error.into())));
            }
            self.is_writing.set(false);
            self.write(lp);
        });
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

//! An upload is stored, and only a whole one reaches the updater. What that prints flows to the page.

use std::cell::Cell;
use std::env;
use std::error::Error;
use std::fs::File;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use lastcall::child::Child;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::sse::{Broadcast, BroadcastLimits, Event};
use lastcall::{
    CriticalSection, Handler, HttpError, Lifecycle, Loop, Plan, Request, Responder, Router, fd,
    with_state,
};

use crate::login::{PASSWORD_VARIABLE, SessionEnd};

const MAX_IMAGE_BYTES: u64 = 256 << 20;
const MIN_BYTES_PER_SECOND: u64 = 10_000;
/// The longest that a shutdown waits for an update.
const LONGEST_UPDATE: Duration = Duration::from_secs(30 * 60);

struct Firmware {
    lifecycle: Lifecycle,
    updater: String,
    disk: Pool,
    progress: Broadcast,
    is_updating: Cell<bool>,
}

pub fn routes(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    updater: String,
) -> Result<Router, Box<dyn Error>> {
    let progress = Broadcast::new(BroadcastLimits::default());
    let firmware = Rc::new(Firmware {
        lifecycle: lifecycle.clone(),
        updater,
        disk: Pool::new(lp, "disk", PoolLimits::default())?,
        progress: progress.clone(),
        is_updating: Cell::new(false),
    });
    let plan = Plan::stream().max_body_bytes(MAX_IMAGE_BYTES).min_body_rate(MIN_BYTES_PER_SECOND);
    let routes = Router::new().route("POST", "/", with_state(&firmware, upload).with_plan(plan));
    Ok(routes.get("/progress", move |lp, req, res| {
        progress.subscribe_until(lp, req, res, &SessionEnd::of(req)?);
        Ok(())
    }))
}

/// Answers 202 once the updater has begun. Any other answer means that it was never started.
fn upload(
    firmware: &Rc<Firmware>,
    lp: &mut Loop,
    req: &Request,
    res: Responder,
) -> Result<(), HttpError> {
    let (form, session_end) = (req.multipart(lp, &res)?, SessionEnd::of(req)?);
    if firmware.is_updating.get() {
        // A browser reads no answer until it has sent everything. If the connection closed sooner, it
        // would send the image again, and by then the updater might be free.
        let refusal =
            HttpError::new(409, "another update was running, so this one was not installed");
        res.request_body().on_end(|_, _| res.error(refusal));
        return Ok(());
    }
    let update = Update::begin(firmware, lp)?;
    let install = res.and_then(move |lp, image: File, res| {
        if session_end.is_aborted() {
            return Err(HttpError::new(401, "log in first"));
        }
        if image.metadata()?.len() == 0 {
            return Err(HttpError::new(422, "that file is empty, so it was not installed"));
        }
        update.install(lp, image)?;
        res.status(202).end();
        Ok(())
    });
    fd::spool(&form, &firmware.disk, env::temp_dir(), install);
    Ok(())
}

/// Lasts from the start of an upload to the end of its updater. Meanwhile a shutdown waits, and no
/// other update begins.
struct Update {
    firmware: Rc<Firmware>,
    _section: CriticalSection,
}

impl Update {
    fn begin(firmware: &Rc<Firmware>, lp: &mut Loop) -> Result<Update, HttpError> {
        let section = firmware.lifecycle.critical_section(lp, "firmware update", LONGEST_UPDATE)?;
        firmware.progress.keep_open_until(&section.signal());
        firmware.is_updating.set(true);
        Ok(Update { firmware: firmware.clone(), _section: section })
    }

    /// The updater reads a file and not a pipe, which would end early if this process were killed.
    fn install(self, lp: &mut Loop, image: File) -> Result<(), HttpError> {
        let mut command = Command::new(&self.firmware.updater);
        command.env_remove(PASSWORD_VARIABLE).stdin(image).stdout(Stdio::piped());
        let (updater, progress) = (Child::spawn(lp, &mut command)?, self.firmware.progress.clone());
        self.announce("installing the update; keep the power on");
        updater.stdout().on_line(move |_, _, line| progress.send(Event::new(line)));
        updater.on_close(move |_, status| match status {
            Ok(status) if status.success() => self.announce("the update is done"),
            failure => {
                log::error!("the updater failed: {failure:?}");
                self.announce("the update failed");
            }
        });
        Ok(())
    }

    fn announce(&self, news: &str) {
        self.firmware.progress.send(Event::new(news).with_name("status").expect("a valid name"));
    }
}

impl Drop for Update {
    fn drop(&mut self) {
        self.firmware.is_updating.set(false);
    }
}

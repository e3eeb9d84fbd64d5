//! An upload flows into the updater, and what the updater prints flows to the page.

use std::cell::Cell;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use lastcall::child::Child;
use lastcall::form::{FilePart, Form};
use lastcall::sse::{Broadcast, BroadcastLimits, Event};
use lastcall::{
    Handler, HttpError, Lifecycle, Loop, Plan, Request, Responder, Router, Signal, with_state,
};

const MAX_IMAGE_BYTES: u64 = 256 << 20;
const MIN_BYTES_PER_SECOND: u64 = 10_000;
/// The longest that a shutdown waits for an update.
const LONGEST_UPDATE: Duration = Duration::from_secs(30 * 60);

pub struct Firmware {
    lifecycle: Lifecycle,
    updater: String,
    progress: Broadcast,
    is_updating: Cell<bool>,
}

impl Firmware {
    pub fn new(lifecycle: &Lifecycle, updater: String) -> Rc<Firmware> {
        let (lifecycle, progress) = (lifecycle.clone(), Broadcast::new(BroadcastLimits::default()));
        Rc::new(Firmware { lifecycle, updater, progress, is_updating: Cell::new(false) })
    }

    pub fn routes(self: &Rc<Self>) -> Router {
        let plan = Plan::stream()
            .max_body_bytes(MAX_IMAGE_BYTES)
            .min_body_rate(MIN_BYTES_PER_SECOND)
            .deadline(LONGEST_UPDATE);
        let progress = self.progress.clone();
        Router::new()
            .route("POST", "/", with_state(self, Firmware::upload).with_plan(plan))
            .get("/progress", move |lp, req, res| progress.subscribe(lp, req, res))
    }

    /// Answers 202 once the updater has the whole image. The progress stream tells how it ends.
    fn upload(
        self: &Rc<Self>,
        lp: &mut Loop,
        req: &Request,
        res: Responder,
    ) -> Result<(), HttpError> {
        let (upload, has_image) = (req.multipart(lp, &res)?, Rc::new(Cell::new(false)));
        let (firmware, found_image) = (self.clone(), has_image.clone());
        upload.on_file(move |lp, image| match found_image.replace(true) {
            false => firmware.update(lp, image),
            true => Err(HttpError::new(422, "send only one image")),
        });
        upload.on_end(res.and_then(move |_, _: Form, res| {
            if !has_image.get() {
                return Err(HttpError::new(422, "choose an image"));
            }
            res.status(202).end();
            Ok(())
        }));
        Ok(())
    }

    fn update(self: &Rc<Self>, lp: &mut Loop, image: &FilePart) -> Result<(), HttpError> {
        if self.is_updating.get() {
            return Err(HttpError::new(409, "an update is running"));
        }
        let section = self.lifecycle.critical_section(lp, "firmware update", LONGEST_UPDATE)?;
        self.progress.keep_open_until(&section.signal());
        let mut command = Command::new(&self.updater);
        let updater = Child::spawn(lp, command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        self.is_updating.set(true);
        self.progress.send(Event::new(format!("installing {}", image.file_name())));

        // Closing its input would tell the updater that half an image is a whole one.
        let (to_stop, progress) = (updater.clone(), self.progress.clone());
        updater.stdin().pipe_from(image, move |_, _| _ = to_stop.kill(Signal::TERM));
        updater.stdout().on_line(move |_, _, line| progress.send(Event::new(line)));
        let firmware = self.clone();
        updater.on_close(move |_, status| {
            firmware.progress.send(Event::new(match status {
                Ok(status) if status.success() => "the update is done".into(),
                Ok(status) => format!("the update failed with {status}"),
                Err(error) => format!("the update failed: {error}"),
            }));
            firmware.is_updating.set(false);
            drop(section);
        });
        Ok(())
    }
}

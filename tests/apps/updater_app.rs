//! An application with critical sections, which tests run as a child process.
//!
//! `PUT /firmware` gives its body to the shell script in `UPDATER`, whose lines go to `/progress`.

use std::fs::File;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, thread};

use lastcall::child::Child;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::sse::{Broadcast, BroadcastLimits, Event};
use lastcall::{Exit, Handler, HttpError, Lifecycle, Loop, Plan, Responder, Router, fd, handler};

fn main() -> Exit {
    env_logger::Builder::new().filter_level(log::LevelFilter::Info).init();
    Lifecycle::run(|lp, lifecycle| {
        lifecycle.enable_hot_restart(lp)?;
        lifecycle.on_close("the disk", |lp, closing| {
            lp.set_timeout(Duration::from_millis(1), |_| closing.ok());
        });
        let progress = Broadcast::new(BroadcastLimits::default());
        let disk = Pool::new(lp, "disk", PoolLimits::default())?;
        let routes = Router::new()
            .route("PUT", "/firmware", firmware(lifecycle.clone(), progress.clone(), disk))
            .get("/progress", move |lp, req, res| progress.subscribe(lp, req, res))
            .route("GET", "/block/{inside}/{max}/{after}", block(lifecycle.clone()))
            .get("/panic", |_, _, _res| -> () { panic!("as asked") });
        lifecycle.serve(lp, routes)?;
        Ok(())
    })
}

fn firmware(lifecycle: Lifecycle, progress: Broadcast, disk: Pool) -> impl Handler {
    let update = handler(move |lp, _, res| {
        let section = lifecycle.critical_section(lp, "update", Duration::from_secs(60))?;
        progress.keep_open_until(&section.signal());
        log::info!("receiving an image");
        let (body, progress) = (res.request_body(), progress.clone());
        let install =
            res.holding(section).and_then(|lp, image, res| install(lp, image, progress, res));
        fd::spool(&body, &disk, env::temp_dir(), install);
        Ok(())
    });
    update.with_plan(Plan::stream().max_body_bytes(1 << 30).deadline(None))
}

fn install(
    lp: &mut Loop,
    image: File,
    progress: Broadcast,
    res: Responder,
) -> Result<(), HttpError> {
    if image.metadata()?.len() == 0 {
        return Err(HttpError::new(422, "the image is empty"));
    }
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &env::var("UPDATER")?]).stdin(image).stdout(Stdio::piped());
    let updater = Child::spawn(lp, &mut command)?;
    log::info!("updating as pid {}", updater.pid());
    updater.stdout().on_line(move |_, _, line| progress.send(Event::new(line)));
    updater.on_close(res.and_then(|_, status: ExitStatus, res| {
        res.text(status.to_string());
        Ok(())
    }));
    Ok(())
}

/// Blocks the loop inside a section, and then after it. The times are in milliseconds.
fn block(lifecycle: Lifecycle) -> impl Handler {
    let block = handler(move |lp, req, res| {
        let time = |name| req.parse_param(name).map(Duration::from_millis);
        let section = lifecycle.critical_section(lp, "flash", time("max")?)?;
        log::info!("blocking");
        thread::sleep(time("inside")?);
        drop(section);
        log::info!("flashed");
        thread::sleep(time("after")?);
        res.text("flashed");
        Ok(())
    });
    block.with_plan(Plan::buffer().deadline(None))
}

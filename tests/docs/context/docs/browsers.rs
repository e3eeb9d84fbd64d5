use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use lastcall::cookie::Cookie;
use lastcall::cors::Cors;
use lastcall::form::FilePart;
use lastcall::pool::Pool;
use lastcall::{Handler, Plan, Router, handler};

fn context(routes: Router, file: FilePart, disk: Pool) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}

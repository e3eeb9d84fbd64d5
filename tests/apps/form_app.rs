//! Tells real clients what it made of their forms, files and cookies.
//!
//! `PAGE` is the script of its home page, and `ORIGINS` lists those that CORS allows.

use std::cell::{Cell, RefCell};
use std::env;
use std::rc::Rc;

use lastcall::cookie::Cookie;
use lastcall::cors::Cors;
use lastcall::form::Form;
use lastcall::logging::Logger;
use lastcall::{
    Exit, Handler, HttpError, Lifecycle, Loop, Plan, Request, Responder, Router, handler,
};

fn main() -> Exit {
    Lifecycle::run(|lp, lifecycle| {
        Logger::from_env()?.install()?;
        let script = env::var("PAGE").unwrap_or_default();
        let page = format!("<!doctype html><body><script type=module>{script}</script>");
        let plan = Plan::stream().max_body_bytes(256 << 20).min_body_rate(10_000);
        let routes = Router::new()
            .get("/", move |_, _, res| res.html(page.as_str()))
            .post("/form", |_, req, res| req.form().map(|form| res.text(describe(&form))))
            .route("POST", "/upload", upload.with_plan(plan))
            .post("/login", |_, req, res| {
                res.set_cookie(Cookie::new("user", req.form()?.require("user")?))?.end();
                Ok(())
            })
            .post("/logout", |_, _, res| {
                res.set_cookie(Cookie::removal("user")).map(Responder::end)
            })
            .mount("/private", private());
        let cors = Cors::with_credentials(env::var("ORIGINS").unwrap_or_default().split(','))?;
        lifecycle.serve(lp, cors.expose_headers(["Allow"]).around(routes))?;
        Ok(())
    })
}

fn private() -> impl Handler {
    let whoami = handler(|_, req, res| res.text(format!("{:?}", req.cookie("user").unwrap())));
    let routes = Router::new().route("PUT", "/whoami", whoami);
    routes.on_head(|_, head| match head.cookie("user") {
        Some(_) => Plan::buffer().max_body_bytes(100),
        None => Plan::refuse(HttpError::new(401, "log in first")),
    })
}

fn describe(form: &Form) -> String {
    form.iter().map(|(name, value)| format!("{name:?}={value:?} ")).collect()
}

/// It pauses for each piece, as it would for a slow disk.
fn upload(lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let upload = req.multipart(lp, &res)?;
    let report = Rc::new(RefCell::new(String::new()));
    let files = report.clone();
    upload.on_file(move |_, file| {
        if file.name() == "unwanted" {
            return Err(HttpError::new(422, "that file is not wanted"));
        }
        let names = format!("{:?}:{:?}>{}", file.name(), file.file_name(), file.safe_file_name());
        let (files, sum) = (files.clone(), Rc::new(Cell::new(0u32)));
        let so_far = sum.clone();
        file.on_data(move |lp, file, data| {
            so_far.set(data.iter().fold(so_far.get(), |sum, &byte| sum.wrapping_add(byte.into())));
            file.pause();
            let file = file.clone();
            lp.set_immediate(move |_| file.resume());
        });
        file.on_end(move |_, size| {
            *files.borrow_mut() += &format!("{names} size={} sum={} ", size?, sum.get());
            Ok(())
        });
        Ok(())
    });
    upload.on_end(res.and_then(move |_, form: Form, res| {
        res.text(report.take() + &describe(&form));
        Ok(())
    }));
    Ok(())
}

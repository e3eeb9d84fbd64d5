//! The command line.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING};
use hyper::http::uri::PathAndQuery;
use hyper::{Method, Uri};

use crate::balancer::Balancer;
use crate::connection::Request;
use crate::round::Plan;
use crate::stop::Recipient;
use crate::tls::Tls;

const MAX_BODY_BYTES: u64 = 64 << 20;

const EXAMPLES: &str = "\
Examples:
  lastcall-drill -- node app.js
  lastcall-drill 'gunicorn -b 127.0.0.1:$PORT app:app'
  lastcall-drill --first-process -- npm start
  lastcall-drill --target /orders -H 'Content-Type: application/json' --body '{}' -- node app.js

Exit status: 0 if the server passed, 1 if it failed, 2 if the drill could not run or not judge.";

/// Shuts an HTTP server down under load, and says which requests it loses and why.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Options {
    /// A command that serves on 127.0.0.1:$PORT: its words after `--`, or one string for the shell
    pub server: Vec<String>,
    /// The path that the clients ask for
    #[arg(long, default_value = "/", value_parser = parse_path)]
    target: Uri,
    /// The requests' method [default: GET, or POST with a body]
    #[arg(long, short = 'X', value_parser = parse_method)]
    method: Option<Method>,
    /// A header for every request, as 'Name: value'. It can be repeated
    #[arg(long, short = 'H', value_parser = parse_header)]
    header: Vec<(HeaderName, HeaderValue)>,
    /// The body of every request, up to 64 MiB. Give its Content-Type with -H
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    body_file: Option<PathBuf>,
    /// Speak HTTPS, and trust the certificates in this PEM file for the name localhost
    #[arg(long)]
    ca_cert: Option<PathBuf>,
    /// Signal only the first process, and kill the rest when it exits, as Docker does
    #[arg(long)]
    first_process: bool,
    /// Act as a load balancer: send requests until this path answers with an error status
    #[arg(long, value_name = "PATH", value_parser = parse_path)]
    ready_path: Option<Uri>,
    /// The time between the balancer's checks
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u64).range(1..))]
    #[arg(requires = "ready_path")]
    ready_interval_ms: u64,
    /// Run this shell command under the load, and send SIGTERM only when the load is over
    #[arg(long, value_name = "COMMAND", conflicts_with = "ready_path")]
    deploy: Option<String>,
    /// How many times each server is started and shut down
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    shutdowns: u32,
    /// How long a server may take to start, to answer and to exit
    #[arg(long, default_value_t = 30_000, value_parser = value_parser!(u64).range(1..))]
    patience_ms: u64,
    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
}

impl Options {
    pub fn plan(&self) -> Result<Plan> {
        let balancer = self.ready_path.as_ref().map(|path| Balancer {
            check: self.get(path),
            interval: Duration::from_millis(self.ready_interval_ms),
        });
        Ok(Plan {
            request: self.request()?,
            tls: self.ca_cert.as_deref().map(Tls::trusting).transpose()?,
            recipient: if self.first_process { Recipient::FirstProcess } else { Recipient::Group },
            balancer,
            deploy: self.deploy.clone(),
            shutdowns: self.shutdowns,
            patience: Duration::from_millis(self.patience_ms),
        })
    }

    fn request(&self) -> Result<Request> {
        let from_file = self.body_file.as_deref().map(read_body).transpose()?;
        let body = from_file.or(self.body.clone().map(String::into_bytes));
        let usual = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = self.get(&self.target);
        *request.method_mut() = self.method.clone().unwrap_or(usual);
        // hyper states no length for an empty body, and some servers refuse such a POST.
        if body.is_some() || !request.method().is_safe() {
            let body = body.unwrap_or_default();
            request.headers_mut().insert(CONTENT_LENGTH, body.len().into());
            *request.body_mut() = body.into();
        }
        Ok(request)
    }

    fn get(&self, path: &Uri) -> Request {
        let mut request = Request::default();
        *request.uri_mut() = path.clone();
        *request.headers_mut() = self.header.iter().cloned().collect();
        request
    }
}

fn read_body(path: &Path) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BODY_BYTES + 1).read_to_end(&mut body))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let fits = body.len() as u64 <= MAX_BODY_BYTES;
    ensure!(fits, "{} is larger than {} MiB", path.display(), MAX_BODY_BYTES >> 20);
    Ok(body)
}

fn parse_path(text: &str) -> Result<Uri> {
    ensure!(text.trim().starts_with('/'), "it must start with /, as in /health");
    Ok(text.trim().parse::<PathAndQuery>()?.into())
}

fn parse_method(text: &str) -> Result<Method> {
    let method = text.trim().to_ascii_uppercase().parse()?;
    ensure!(method != Method::CONNECT, "the drill opens no tunnels");
    Ok(method)
}

fn parse_header(text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("it needs a colon, as in 'Accept: */*'")?;
    let name = name.trim().parse()?;
    ensure!(
        name != CONTENT_LENGTH && name != TRANSFER_ENCODING,
        "the drill frames the body itself"
    );
    Ok((name, value.trim().parse()?))
}

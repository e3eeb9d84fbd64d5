//! The commands of `docs/run.md` that read a `.env` file.

use std::fs;

use super::recipe::block_of_run_page;
use crate::support::client::Client;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, output_of};

const SAVED: &str = "# As an editor on Windows saves it\r\nPORT=3000\r\n\r\nNAME=\"The Shop\"\r\n\
    export PASSWORD='pa$$ #1'\r\nPRICE = $5 each # a comment\r\nRELEASE=";

const NODE: &str =
    "require('http').createServer((req, res) => res.end(process.env[req.url.slice(1)]))
    .listen(process.env.PORT)";
const PYTHON: &str = "import os
def application(request, start):
    start('200 OK', [])
    return [os.environ[request['PATH_INFO'][1:]].encode()]";

fn each_deploy_reads_the_file(program: &str) {
    let folder = Folder::new();
    fs::write(folder.join("app.js"), NODE).unwrap();
    fs::create_dir(folder.join("shop")).unwrap();
    fs::write(folder.join("shop/wsgi.py"), PYTHON).unwrap();
    let save = |release| fs::write(folder.join(".env"), [SAVED, release].concat()).unwrap();
    save("one");

    let line = block_of_run_page("sh", "--env-file").lines().find(|it| it.contains(program));
    let line = line.unwrap().replace("/srv/shop/current", folder.0.to_str().unwrap());
    let line = line.replace(" dotenv ", " python-dotenv "); // Debian's name for it.
    let mut command = lastcall();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("LASTCALL_PROBATION_MS", "100");
    let (server, address) = Process::serve(command.args(line.split(' ').skip(1)));
    let value = |name| Client::connect(address).get(name).text().to_owned();
    let values = ["/NAME", "/PASSWORD", "/PRICE", "/RELEASE"].map(value);
    assert_eq!(values, ["The Shop", "pa$$ #1", "$5 each", "one"]);

    let port = address.port().to_string();
    let deploy = || output_of(lastcall().args(["deploy", "--port", &port])).status.code();
    save("two");
    assert_eq!((deploy(), &*value("/RELEASE")), (Some(0), "two"));
    fs::remove_file(folder.join(".env")).unwrap();
    assert_eq!((deploy(), &*value("/RELEASE")), (Some(1), "two"));
    server.signal("TERM");
    server.expect_exit(0);
}

#[test]
#[ignore = "needs node"]
fn node_reads_it() {
    each_deploy_reads_the_file("node");
}

#[test]
#[ignore = "needs gunicorn and python3-dotenv"]
fn dotenv_reads_it_for_gunicorn() {
    each_deploy_reads_the_file("gunicorn");
}

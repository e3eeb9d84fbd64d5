//! Where each server's programs are, and how to set one up.

use std::io::Read;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use nix::unistd::{Uid, User};
use process_rig::{Port, Signal};
use tempfile::TempDir;

use crate::server::Recipe;
use crate::{Result, Server};

/// Makes a new PostgreSQL cluster and starts it.
pub fn postgres() -> Result<Server> {
    let (folder, password) = (private_folder("tasks-postgres-")?, password()?);
    fs::write(folder.path().join("password"), &password)?;
    let mut initdb = postgres_command("initdb", &folder)?;
    initdb.args(["--username=tasks", "--pwfile=password", "--auth=password"]);
    run(initdb.args(["--encoding=UTF8", "--no-sync"]))?;
    start_postgres(folder, &password)
}

/// Starts a read-only copy that follows `primary`, until `SELECT pg_promote()`.
pub fn standby(primary: &Server) -> Result<Server> {
    let (folder, (password, port)) = (private_folder("tasks-standby-")?, login_of(primary)?);
    let mut copy = postgres_command("pg_basebackup", &folder)?;
    copy.env("PGPASSWORD", password).args(["-h", "127.0.0.1", "-p", port, "-U", "tasks"]);
    run(copy.args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]))?;
    start_postgres(folder, password)
}

fn start_postgres(folder: TempDir, password: &str) -> Result<Server> {
    let (mut command, port) = (postgres_command("postgres", &folder)?, Port::reserve()?);
    command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", ""]);
    Server::start(Recipe {
        name: "PostgreSQL",
        command,
        ready_line: "database system is ready to accept",
        // On SIGTERM it would wait for its clients to leave.
        stop_signal: Signal::INT,
        url: postgres_url(password, &port),
        _folder: folder,
        _port: port,
    })
}

/// Starts a PgBouncer in front of `postgres`. `settings` are more lines for its own section.
pub fn pgbouncer(postgres: &Server, settings: &str) -> Result<Server> {
    let program = find("pgbouncer", vec!["/usr/sbin".into()])
        .ok_or("PgBouncer is not installed: `apt install pgbouncer` or `brew install pgbouncer`")?;
    let (folder, port) = (private_folder("tasks-pgbouncer-")?, Port::reserve()?);
    let (password, postgres_port) = login_of(postgres)?;
    let config = format!(
        "[databases]\npostgres = host=127.0.0.1 port={postgres_port}\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = plain\nauth_file = users\n{settings}\n"
    );
    fs::write(folder.path().join("pgbouncer.ini"), config)?;
    fs::write(folder.path().join("users"), format!("\"tasks\" \"{password}\"\n"))?;
    let mut command = command_in(&folder, &program)?;
    command.arg("pgbouncer.ini");
    Server::start(Recipe {
        name: "PgBouncer",
        command,
        ready_line: "process up",
        // The one signal on which no version waits for its clients.
        stop_signal: Signal::KILL,
        url: postgres_url(password, &port),
        _folder: folder,
        _port: port,
    })
}

/// Starts an empty Redis.
pub fn redis() -> Result<Server> {
    let program = find("redis-server", Vec::new()).ok_or(
        "Redis is not installed: `apt install redis-server` or `brew install redis`, \
         or set REDIS_URL",
    )?;
    let (folder, port, password) = (private_folder("tasks-redis-")?, Port::reserve()?, password()?);
    let config =
        format!("bind 127.0.0.1\nport {port}\nrequirepass {password}\nappendonly yes\nsave \"\"\n");
    fs::write(folder.path().join("redis.conf"), config)?;

    let mut command = Command::new(program);
    command.current_dir(folder.path()).arg("./redis.conf");
    let url = format!("redis://:{password}@127.0.0.1:{port}");
    Server::start(Recipe {
        name: "Redis",
        command,
        ready_line: "Ready to accept connections",
        stop_signal: Signal::TERM,
        url,
        _folder: folder,
        _port: port,
    })
}

fn postgres_url(password: &str, port: &Port) -> String {
    format!("postgres://tasks:{password}@127.0.0.1:{port}/postgres")
}

/// The password and the port in a [`postgres_url`].
fn login_of(postgres: &Server) -> Result<(&str, &str)> {
    match Vec::from_iter(postgres.url().split([':', '@', '/']))[..] {
        ["postgres", "", "", _user, password, _host, port, _database] => Ok((password, port)),
        _ => Err("that server is not PostgreSQL".into()),
    }
}

/// One of PostgreSQL's programs, for the cluster in `folder`.
fn postgres_command(program: &str, folder: &TempDir) -> Result<Command> {
    let initdb = find("initdb", debian_postgres_folders()).ok_or(
        "PostgreSQL is not installed: `apt install postgresql` or `brew install postgresql`, \
         or set DATABASE_URL",
    )?;
    // The `PATH` may have links to only some of them.
    let mut command = command_in(folder, &initdb.canonicalize()?.with_file_name(program))?;
    // `LC_ALL`, because start-up is read from the log.
    command.env("LC_ALL", "C").args(["-D", "data"]);
    Ok(command)
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let ran = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !ran.status.success() {
        return Err(format!("{program} failed: {}", String::from_utf8_lossy(&ran.stderr)).into());
    }
    Ok(())
}

fn find(program: &str, beyond_path: Vec<PathBuf>) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(beyond_path);
    folders.map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// Debian keeps the server's programs off the `PATH`, in a folder for each version.
fn debian_postgres_folders() -> Vec<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

/// PostgreSQL and PgBouncer refuse to run as root, so root gives `folder` and the job to `nobody`.
fn command_in(folder: &TempDir, program: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.current_dir(folder.path());
    if Uid::effective().is_root() {
        let user = User::from_name("nobody")?.ok_or("there is no user `nobody` to run a server")?;
        let (uid, gid) = (user.uid.as_raw(), user.gid.as_raw());
        for entry in fs::read_dir(folder.path())? {
            chown(entry?.path(), Some(uid), Some(gid))?;
        }
        chown(folder.path(), Some(uid), Some(gid))?;
        command.uid(uid).gid(gid);
    }
    Ok(command)
}

fn private_folder(prefix: &str) -> Result<TempDir> {
    let owner_only = fs::Permissions::from_mode(0o700);
    Ok(tempfile::Builder::new().prefix(prefix).permissions(owner_only).tempdir()?)
}

/// Every user of the machine can reach loopback, and either server can write its owner's files.
fn password() -> Result<String> {
    let mut random = [0; 16];
    fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(random)))
}

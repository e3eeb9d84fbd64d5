//! Where each server's programs are, and how to set one up.

use std::io::Read;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use nix::unistd::{Uid, User};
use process_rig::Signal;
use tempfile::TempDir;

use crate::server::Recipe;
use crate::{Result, Server, free_port};

/// Makes a new PostgreSQL cluster and starts it.
pub fn postgres() -> Result<Server> {
    let initdb = find("initdb", debian_postgres_folders()).ok_or(
        "PostgreSQL is not installed: `apt install postgresql` or `brew install postgresql`, \
         or set DATABASE_URL",
    )?;
    let (folder, port, password) = (private_folder("tasks-postgres-")?, free_port()?, password()?);
    fs::write(folder.path().join("password"), &password)?;
    let owner = owner_in_place_of_root(folder.path())?;
    let command = |program: &Path| {
        let mut command = Command::new(program);
        // `LC_ALL`, because start-up is read from the log.
        command.current_dir(folder.path()).env("LC_ALL", "C").args(["-D", "data"]);
        if let Some(owner) = &owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    };

    let made = command(&initdb)
        .args(["--username=tasks", "--pwfile=password", "--auth=password"])
        .args(["--encoding=UTF8", "--no-sync"])
        .output()
        .map_err(|error| format!("cannot run {}: {error}", initdb.display()))?;
    if !made.status.success() {
        return Err(format!("initdb failed: {}", String::from_utf8_lossy(&made.stderr)).into());
    }

    let mut command = command(&initdb.with_file_name("postgres"));
    command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", ""]);
    let url = format!("postgres://tasks:{password}@127.0.0.1:{port}/postgres");
    // On SIGTERM it would wait for its clients to leave.
    Server::start(Recipe {
        name: "PostgreSQL",
        command,
        stop_signal: Signal::INT,
        url,
        _folder: folder,
    })
}

/// Starts an empty Redis.
pub fn redis() -> Result<Server> {
    let program = find("redis-server", Vec::new()).ok_or(
        "Redis is not installed: `apt install redis-server` or `brew install redis`, \
         or set REDIS_URL",
    )?;
    let (folder, port, password) = (private_folder("tasks-redis-")?, free_port()?, password()?);
    let config =
        format!("bind 127.0.0.1\nport {port}\nrequirepass {password}\nappendonly yes\nsave \"\"\n");
    fs::write(folder.path().join("redis.conf"), config)?;

    let mut command = Command::new(program);
    command.current_dir(folder.path()).arg("./redis.conf");
    let url = format!("redis://:{password}@127.0.0.1:{port}");
    Server::start(Recipe {
        name: "Redis",
        command,
        stop_signal: Signal::TERM,
        url,
        _folder: folder,
    })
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

/// PostgreSQL refuses to run as root, so root gives `folder` to `nobody`.
fn owner_in_place_of_root(folder: &Path) -> Result<Option<User>> {
    if !Uid::effective().is_root() {
        return Ok(None);
    }
    let user = User::from_name("nobody")?.ok_or("there is no user `nobody` to run PostgreSQL")?;
    for path in [&folder.join("password"), folder] {
        chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
    }
    Ok(Some(user))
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

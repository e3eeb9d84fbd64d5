//! The file servers and proxies that lastcall is compared with. Their settings are in the folder `peers`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use crate::rig::Rig;
use crate::tools::{self, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    Nginx,
    Lighttpd,
    H2o,
    Haproxy,
}

#[derive(Clone, Copy, Debug)]
pub enum Job<'a> {
    /// The files in a folder.
    Serve(&'a Path, Mode),
    /// A port on loopback.
    ForwardTo(u16),
}

/// How a file's bytes reach the socket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Read into the server's memory, and written from there.
    Copy,
    Sendfile,
}

impl Peer {
    pub fn tool(self) -> Tool {
        match self {
            Peer::Nginx => tools::NGINX,
            Peer::Lighttpd => tools::LIGHTTPD,
            Peer::H2o => tools::H2O,
            Peer::Haproxy => tools::HAPROXY,
        }
    }

    pub fn supports(self, mode: Mode) -> bool {
        self != Peer::H2o || mode == Mode::Copy
    }

    /// Writes its configuration file, and ends `command` with what runs it in the foreground.
    pub fn configure(self, command: &mut Command, rig: &Rig, port: u16, job: Job) -> Result<()> {
        let program = self.tool().program;
        let file = rig.scratch(&format!("{program}.conf"));
        fs::write(&file, self.configuration(port, job)?)?;
        command.arg(program);
        match self {
            Peer::Nginx => command.arg("-p").arg(rig.scratch("")).arg("-c"),
            Peer::Lighttpd => command.args(["-D", "-f"]),
            Peer::H2o => command.arg("-c"),
            Peer::Haproxy => command.args(["-db", "-f"]),
        };
        command.arg(file);
        Ok(())
    }

    fn configuration(self, port: u16, job: Job) -> Result<String> {
        let template = match (self, job) {
            (Peer::Nginx, Job::Serve(..)) => include_str!("../peers/nginx.conf"),
            (Peer::Lighttpd, Job::Serve(..)) => include_str!("../peers/lighttpd.conf"),
            (Peer::H2o, Job::Serve(..)) => include_str!("../peers/h2o.conf"),
            (Peer::Nginx, Job::ForwardTo(_)) => include_str!("../peers/nginx-forward.conf"),
            (Peer::Haproxy, Job::ForwardTo(_)) => include_str!("../peers/haproxy.cfg"),
            _ => bail!("{self:?} has no settings for {job:?}"),
        };
        let text = template.replace("{{port}}", &port.to_string());
        Ok(match job {
            Job::ForwardTo(upstream) => text.replace("{{upstream}}", &upstream.to_string()),
            Job::Serve(root, mode) => {
                let (sendfile, backend) = match mode {
                    Mode::Copy => ("off", "writev"),
                    Mode::Sendfile => ("on", "sendfile"),
                };
                text.replace("{{root}}", &root.to_string_lossy())
                    .replace("{{sendfile}}", sendfile)
                    .replace("{{backend}}", backend)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_blank_is_filled_and_the_mode_reaches_each_peer_that_has_two() {
        for peer in [Peer::Nginx, Peer::Lighttpd, Peer::H2o] {
            let [copy, sendfile] = [Mode::Copy, Mode::Sendfile].map(|mode| {
                peer.configuration(4321, Job::Serve(Path::new("/site"), mode)).unwrap()
            });
            assert!(copy.contains("4321") && copy.contains("\"/site\""), "{copy}");
            assert!(!copy.contains("{{"), "{copy}");
            assert_eq!(copy != sendfile, peer.supports(Mode::Sendfile), "{peer:?}");
        }
    }

    #[test]
    fn a_proxy_is_given_both_ports() {
        for peer in [Peer::Nginx, Peer::Haproxy] {
            let text = peer.configuration(4321, Job::ForwardTo(8765)).unwrap();
            assert!(text.contains(":4321") && text.contains(":8765"), "{text}");
            assert!(!text.contains("{{"), "{text}");
        }
    }
}

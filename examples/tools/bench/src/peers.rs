//! The file servers that lastcall is compared with. Their settings are in the folder `peers`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::rig::Rig;
use crate::tools::{self, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    Nginx,
    Lighttpd,
    H2o,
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
        }
    }

    pub fn supports(self, mode: Mode) -> bool {
        self != Peer::H2o || mode == Mode::Copy
    }

    /// Writes its configuration file, and ends `command` with what runs it in the foreground.
    pub fn configure(self, command: &mut Command, rig: &Rig, port: u16, mode: Mode) -> Result<()> {
        let program = self.tool().program;
        let file = rig.scratch(&format!("{program}.conf"));
        fs::write(&file, self.configuration(rig.site()?.root(), port, mode))?;
        command.arg(program);
        match self {
            Peer::Nginx => command.arg("-p").arg(rig.scratch("")).arg("-c"),
            Peer::Lighttpd => command.args(["-D", "-f"]),
            Peer::H2o => command.arg("-c"),
        };
        command.arg(file);
        Ok(())
    }

    fn configuration(self, root: &Path, port: u16, mode: Mode) -> String {
        let template = match self {
            Peer::Nginx => include_str!("../peers/nginx.conf"),
            Peer::Lighttpd => include_str!("../peers/lighttpd.conf"),
            Peer::H2o => include_str!("../peers/h2o.conf"),
        };
        let (sendfile, backend) = match mode {
            Mode::Copy => ("off", "writev"),
            Mode::Sendfile => ("on", "sendfile"),
        };
        template
            .replace("{{port}}", &port.to_string())
            .replace("{{root}}", &root.to_string_lossy())
            .replace("{{sendfile}}", sendfile)
            .replace("{{backend}}", backend)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_blank_is_filled_and_the_mode_reaches_each_peer_that_has_two() {
        for peer in [Peer::Nginx, Peer::Lighttpd, Peer::H2o] {
            let [copy, sendfile] = [Mode::Copy, Mode::Sendfile]
                .map(|mode| peer.configuration(Path::new("/site"), 4321, mode));
            assert!(copy.contains("4321") && copy.contains("\"/site\""), "{copy}");
            assert!(!copy.contains("{{"), "{copy}");
            assert_eq!(copy != sendfile, peer.supports(Mode::Sendfile), "{peer:?}");
        }
    }
}

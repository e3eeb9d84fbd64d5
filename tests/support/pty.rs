//! A real terminal, which stands in for a serial port.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::{mem, ptr};

pub struct Pty {
    /// What the application opens, as it would `/dev/ttyUSB0`. It is raw.
    pub port: File,
    /// The other end of the cable, which never blocks.
    pub device: File,
}

impl Pty {
    /// With the `VMIN` of 0 that some serial libraries leave behind.
    pub fn open() -> Pty {
        let (mut device, mut port) = (0, 0);
        // SAFETY: every pointer is valid or may be null, and both descriptors are new.
        unsafe {
            let (name, modes, size) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
            assert_eq!(libc::openpty(&mut device, &mut port, name, modes, size), 0);
            let mut modes = mem::zeroed();
            libc::tcgetattr(port, &mut modes);
            libc::cfmakeraw(&mut modes);
            modes.c_cc[libc::VMIN] = 0;
            assert_eq!(libc::tcsetattr(port, libc::TCSANOW, &modes), 0);
            libc::fcntl(device, libc::F_SETFL, libc::O_NONBLOCK);
            Pty { port: File::from_raw_fd(port), device: File::from_raw_fd(device) }
        }
    }

    /// From now on, [`flush`](Self::flush) is a priority event for `device`.
    pub fn enter_packet_mode(&self) {
        // SAFETY: the kernel reads one `int`.
        assert_eq!(unsafe { libc::ioctl(self.device.as_raw_fd(), libc::TIOCPKT as _, &1) }, 0);
    }

    pub fn flush(port: &File) {
        // SAFETY: takes no pointer.
        assert_eq!(unsafe { libc::tcflush(port.as_raw_fd(), libc::TCIOFLUSH) }, 0);
    }
}

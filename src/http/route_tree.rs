//! Finding the routes that match a path, in a time that does not depend on how many there are.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::pattern::{self, Segment};
use crate::proto::url;

/// The target of `OPTIONS *`, which is the only one that is not a path.
pub(super) const WHOLE_SERVER: &str = "*";

/// A tree with one level for each segment of a path. Routes are known by their numbers.
#[derive(Default)]
pub(super) struct RouteTree {
    literals: HashMap<Box<str>, RouteTree, BuildHasherDefault<SegmentHasher>>,
    param: Option<Box<RouteTree>>,
    /// The routes whose patterns end here.
    ending: Vec<usize>,
    /// Those that take all the rest of the path from here.
    wildcards: Vec<usize>,
    /// Those for [`WHOLE_SERVER`]. Only the root has any.
    whole_server: Vec<usize>,
}

impl RouteTree {
    /// The routes of every pattern that matches the same paths as this one.
    pub fn routes_at(&mut self, pattern: &str) -> &mut Vec<usize> {
        if pattern == WHOLE_SERVER {
            return &mut self.whole_server;
        }
        let mut node = self;
        for segment in pattern::segments(pattern).skip(1) {
            node = match segment {
                Segment::Literal(text) => node.literals.entry(text.into()).or_default(),
                Segment::Param(_) => node.param.get_or_insert_default(),
                Segment::Rest(_) => return &mut node.wildcards,
            };
        }
        &mut node.ending
    }

    /// Offers `accepts` each route that matches `path`, the most specific first, until it takes one.
    /// `path` is empty, starts with a slash, or is [`WHOLE_SERVER`].
    #[inline(always)]
    pub fn find(
        &self,
        path: &str,
        is_escaped: bool,
        accepts: &mut dyn FnMut(usize) -> bool,
    ) -> Option<usize> {
        let routes = match path.strip_prefix('/') {
            Some(path) => return self.find_below(path, is_escaped, accepts),
            None if path.is_empty() => &self.ending,
            None => &self.whole_server,
        };
        routes.iter().copied().find(|&route| accepts(route))
    }

    /// Goes down one level, by the first segment of `path`.
    fn find_below(
        &self,
        path: &str,
        is_escaped: bool,
        accepts: &mut dyn FnMut(usize) -> bool,
    ) -> Option<usize> {
        let (segment, rest) =
            path.split_at(path.bytes().position(|byte| byte == b'/').unwrap_or(path.len()));
        let literal = match is_escaped {
            true => self.literals.get(&*url::decode(segment)),
            false => self.literals.get(segment),
        };
        let param = self.param.as_deref().filter(|_| !segment.is_empty());
        literal
            .and_then(|next| next.find(rest, is_escaped, accepts))
            .or_else(|| param?.find(rest, is_escaped, accepts))
            .or_else(|| self.wildcards.iter().copied().find(|&route| accepts(route)))
    }
}

/// The standard hasher guards against keys that an attacker chose, at several times this cost. The
/// keys here are the application's own.
#[derive(Default)]
struct SegmentHasher(u64);

impl Hasher for SegmentHasher {
    fn write(&mut self, bytes: &[u8]) {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        for &byte in bytes {
            self.0 = (self.0.rotate_left(26) ^ u64::from(byte)).wrapping_mul(GOLDEN_RATIO);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

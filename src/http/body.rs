//! The bytes of a request or a response, borrowed or owned.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

/// A whole body. It dereferences to `[u8]`, and is made `From` text and bytes of the usual kinds.
///
/// A large body that is owned, or taken from a request, is sent without being copied.
#[derive(Clone)]
pub struct Body<'a>(Storage<'a>);

#[derive(Clone)]
enum Storage<'a> {
    Borrowed(&'a [u8]),
    Owned(Vec<u8>),
    Shared(Rc<Vec<u8>>),
    /// A request's, when only its head has arrived.
    Unread,
}

impl Body<'_> {
    pub(super) const UNREAD: Body<'static> = Body(Storage::Unread);

    /// Whether this is the body of a request of which only the head has been read, as it may be in
    /// [`Handler::plan`](crate::Handler::plan). It then has no bytes.
    pub fn is_unread(&self) -> bool {
        matches!(self.0, Storage::Unread)
    }

    /// A copy to keep. An unread body stays unread, or a handler that is called later would take a
    /// streamed body for an empty one.
    pub(super) fn to_shared(&self) -> Body<'static> {
        if self.is_unread() { Body::UNREAD } else { Body::from(self).into_shared().into() }
    }

    /// The bytes, to keep. Those of a large request's body are the server's own, and not a copy.
    pub fn into_shared(self) -> Rc<Vec<u8>> {
        match self.0 {
            Storage::Borrowed(bytes) => Rc::new(bytes.to_vec()),
            Storage::Owned(bytes) => Rc::new(bytes),
            Storage::Shared(bytes) => bytes,
            Storage::Unread => Rc::default(),
        }
    }
}

impl Default for Body<'_> {
    fn default() -> Self {
        Body(Storage::Borrowed(&[]))
    }
}

impl Deref for Body<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Borrowed(bytes) => bytes,
            Storage::Owned(bytes) => bytes,
            Storage::Shared(bytes) => bytes,
            Storage::Unread => &[],
        }
    }
}

impl AsRef<[u8]> for Body<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Body<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Body({} bytes)", self.len())
    }
}

macro_rules! body_from {
    ($($source:ty => |$value:ident| $storage:expr;)*) => {$(
        impl<'a> From<$source> for Body<'a> {
            fn from($value: $source) -> Body<'a> {
                Body($storage)
            }
        }
    )*};
}

body_from! {
    &'a [u8] => |bytes| Storage::Borrowed(bytes);
    &'a Vec<u8> => |bytes| Storage::Borrowed(bytes);
    &'a str => |text| Storage::Borrowed(text.as_bytes());
    &'a String => |text| Storage::Borrowed(text.as_bytes());
    Vec<u8> => |bytes| Storage::Owned(bytes);
    String => |text| Storage::Owned(text.into_bytes());
    Rc<Vec<u8>> => |bytes| Storage::Shared(bytes);
    Cow<'a, str> => |text| match text {
        Cow::Borrowed(text) => Storage::Borrowed(text.as_bytes()),
        Cow::Owned(text) => Storage::Owned(text.into_bytes()),
    };
    &'a Body<'_> => |body| match &body.0 {
        Storage::Shared(bytes) => Storage::Shared(bytes.clone()),
        _ => Storage::Borrowed(body),
    };
}

impl<'a, const N: usize> From<&'a [u8; N]> for Body<'a> {
    fn from(bytes: &'a [u8; N]) -> Body<'a> {
        Body(Storage::Borrowed(bytes))
    }
}

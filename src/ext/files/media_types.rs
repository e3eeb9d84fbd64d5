//! A file's content type, by its extension.

use crate::proto::syntax::header_lines;

const UNKNOWN: &str = "application/octet-stream";

/// Each line is a type's extensions, a colon and the type.
const TYPES: &str = "\
html htm:text/html; charset=utf-8
css:text/css; charset=utf-8
js mjs:text/javascript; charset=utf-8
txt log:text/plain; charset=utf-8
md:text/markdown; charset=utf-8
csv:text/csv; charset=utf-8
ics:text/calendar; charset=utf-8
vtt:text/vtt; charset=utf-8
json map:application/json
webmanifest:application/manifest+json
xml:application/xml
xhtml:application/xhtml+xml
atom:application/atom+xml
rss:application/rss+xml
yaml yml:application/yaml
wasm:application/wasm
pdf:application/pdf
zip:application/zip
gz tgz:application/gzip
tar:application/x-tar
m3u8:application/vnd.apple.mpegurl
png:image/png
jpg jpeg:image/jpeg
gif:image/gif
svg:image/svg+xml
webp:image/webp
avif:image/avif
bmp:image/bmp
ico:image/x-icon
woff:font/woff
woff2:font/woff2
ttf:font/ttf
otf:font/otf
mp3:audio/mpeg
m4a:audio/mp4
ogg opus:audio/ogg
wav:audio/wav
flac:audio/flac
mp4:video/mp4
mov:video/quicktime
webm:video/webm";

pub(super) fn of(path: &str) -> &'static [u8] {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_it = |known: &[u8]| known.eq_ignore_ascii_case(extension.as_bytes());
    let mut rows = header_lines(TYPES.as_bytes());
    let row = rows.find(|(extensions, _)| extensions.split(|&byte| byte == b' ').any(is_it));
    row.map_or(UNKNOWN.as_bytes(), |(_, media_type)| media_type)
}

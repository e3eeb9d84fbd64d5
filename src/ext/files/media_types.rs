//! A file's content type, by its name.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::ConfigError;
use crate::proto::syntax::{is_header_value, is_token};

const UNKNOWN: &str = "application/octet-stream";

/// Those that the application has added, each as its ending, in lower case with the dot, and its type.
#[derive(Clone, Debug, Default)]
pub(super) struct MediaTypes(Vec<(String, String)>);

impl MediaTypes {
    /// People write an extension as `gcode`, `.gcode` or `*.gcode`.
    pub fn add(&mut self, extension: &str, media_type: &str) -> Result<(), ConfigError> {
        let (bare, media_type) =
            (extension.trim().trim_start_matches(['*', '.']), media_type.trim());
        if bare.is_empty() || bare.contains(['/', ' ']) {
            return Err(ConfigError::new(
                "an extension",
                extension,
                "a name's ending, such as gcode",
            ));
        }
        if !is_media_type(media_type) {
            return Err(ConfigError::new("a media type", media_type, "the form text/plain"));
        }
        self.0.push((format!(".{}", bare.to_ascii_lowercase()), media_type.into()));
        Ok(())
    }

    /// With the encoding, for a kind of file that is always compressed.
    pub fn of(&self, path: &Path) -> (&str, Option<&'static str>) {
        let mut path = Cow::from(path.as_os_str().as_bytes());
        if path.iter().any(u8::is_ascii_uppercase) {
            path.to_mut().make_ascii_lowercase();
        }
        if let Some((_, added)) = self.0.iter().rfind(|it| path.ends_with(it.0.as_bytes())) {
            return (added, None);
        }
        let ending =
            path.iter().rposition(|byte| matches!(byte, b'.' | b'/')).map(|at| &path[at..]);
        match ending {
            Some(b".svgz") => (by_extension(b"svg"), Some("gzip")),
            Some([b'.', extension @ ..]) => (by_extension(extension), None),
            _ => (by_name(&String::from_utf8_lossy(&path)), None),
        }
    }
}

fn is_media_type(text: &str) -> bool {
    let essence = text.split(';').next().unwrap_or_default().trim_end();
    let (kind, subtype) = essence.split_once('/').unwrap_or_default();
    is_token(kind.as_bytes()) && is_token(subtype.as_bytes()) && is_header_value(text.as_bytes())
}

/// For the well-known files that have no extension, and whose readers check the type.
fn by_name(path: &str) -> &'static str {
    // Apple looks for it at the top of a site as well.
    if path.rsplit('/').next() == Some("apple-app-site-association") {
        return "application/json";
    }
    match path.rsplit_once(".well-known/").unwrap_or_default().1 {
        "openid-configuration" | "oauth-authorization-server" | "oauth-protected-resource" => {
            "application/json"
        }
        "matrix/client" | "matrix/server" | "nodeinfo" | "web-identity" | "webauthn" => {
            "application/json"
        }
        "webfinger" => "application/jrd+json",
        "host-meta" => "application/xrd+xml",
        "atproto-did" => by_extension(b"txt"),
        _ => UNKNOWN,
    }
}

/// Matching bytes compiles to a tree of single letters, where text would be compared row by row.
fn by_extension(extension: &[u8]) -> &'static str {
    match extension {
        // Pages, scripts and text
        b"html" | b"htm" | b"shtml" => "text/html; charset=utf-8",
        b"xhtml" => "application/xhtml+xml",
        b"css" => "text/css; charset=utf-8",
        b"js" | b"mjs" | b"cjs" => "text/javascript; charset=utf-8",
        b"wasm" => "application/wasm",
        b"txt" | b"text" | b"log" | b"srt" | b"conf" | b"ini" | b"diff" | b"patch" => {
            "text/plain; charset=utf-8"
        }
        b"md" | b"markdown" => "text/markdown; charset=utf-8",
        b"vtt" => "text/vtt; charset=utf-8",
        b"wgsl" => "text/wgsl; charset=utf-8",
        // Data
        b"csv" => "text/csv; charset=utf-8",
        b"tsv" => "text/tab-separated-values; charset=utf-8",
        b"ics" => "text/calendar; charset=utf-8",
        b"vcf" => "text/vcard; charset=utf-8",
        b"json" | b"map" => "application/json",
        b"jsonld" => "application/ld+json",
        b"geojson" => "application/geo+json",
        b"webmanifest" => "application/manifest+json",
        b"xml" | b"xsd" => "application/xml",
        b"xsl" | b"xslt" => "application/xslt+xml",
        b"atom" => "application/atom+xml",
        b"rss" => "application/rss+xml",
        b"yaml" | b"yml" => "application/yaml",
        b"toml" => "application/toml",
        b"gpx" => "application/gpx+xml",
        b"kml" => "application/vnd.google-earth.kml+xml",
        b"kmz" => "application/vnd.google-earth.kmz",
        // Images and models
        b"png" => "image/png",
        b"apng" => "image/apng",
        b"jpg" | b"jpeg" => "image/jpeg",
        b"gif" => "image/gif",
        b"svg" => "image/svg+xml",
        b"webp" => "image/webp",
        b"avif" => "image/avif",
        b"jxl" => "image/jxl",
        b"heic" => "image/heic",
        b"heif" => "image/heif",
        b"tif" | b"tiff" => "image/tiff",
        b"bmp" => "image/bmp",
        b"ico" => "image/x-icon",
        b"gltf" => "model/gltf+json",
        b"glb" => "model/gltf-binary",
        b"stl" => "model/stl",
        b"usdz" => "model/vnd.usdz+zip",
        // Fonts
        b"woff" => "font/woff",
        b"woff2" => "font/woff2",
        b"ttf" => "font/ttf",
        b"otf" => "font/otf",
        b"ttc" => "font/collection",
        b"eot" => "application/vnd.ms-fontobject",
        // Sound and video
        b"mp3" => "audio/mpeg",
        b"m4a" => "audio/mp4",
        b"aac" => "audio/aac",
        b"ogg" | b"oga" | b"opus" => "audio/ogg",
        b"weba" => "audio/webm",
        b"wav" => "audio/wav",
        b"flac" => "audio/flac",
        b"mid" | b"midi" => "audio/midi",
        b"m3u" => "audio/mpegurl",
        b"mp4" | b"m4v" => "video/mp4",
        b"mov" => "video/quicktime",
        b"webm" => "video/webm",
        b"ogv" => "video/ogg",
        b"mkv" => "video/x-matroska",
        b"avi" => "video/x-msvideo",
        b"mpg" | b"mpeg" => "video/mpeg",
        b"3gp" | b"3gpp" => "video/3gpp",
        b"flv" => "video/x-flv",
        b"wmv" => "video/x-ms-wmv",
        b"m3u8" => "application/vnd.apple.mpegurl",
        b"mpd" => "application/dash+xml",
        b"ts" => "video/mp2t",
        b"m4s" => "video/iso.segment",
        // Documents
        b"pdf" => "application/pdf",
        b"epub" => "application/epub+zip",
        b"rtf" => "application/rtf",
        b"ps" | b"eps" => "application/postscript",
        b"doc" => "application/msword",
        b"xls" => "application/vnd.ms-excel",
        b"ppt" => "application/vnd.ms-powerpoint",
        b"docx" => "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        b"xlsx" => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        b"pptx" => "application/vnd.openxmlformats-officedocument.presentationml.presentation",
        b"odt" => "application/vnd.oasis.opendocument.text",
        b"ods" => "application/vnd.oasis.opendocument.spreadsheet",
        b"odp" => "application/vnd.oasis.opendocument.presentation",
        b"odg" => "application/vnd.oasis.opendocument.graphics",
        // Archives and packages
        b"zip" => "application/zip",
        b"gz" | b"tgz" => "application/gzip",
        b"zst" => "application/zstd",
        b"xz" => "application/x-xz",
        b"bz2" => "application/x-bzip2",
        b"7z" => "application/x-7z-compressed",
        b"rar" => "application/vnd.rar",
        b"tar" => "application/x-tar",
        b"jar" | b"war" | b"ear" => "application/java-archive",
        b"apk" => "application/vnd.android.package-archive",
        b"deb" => "application/vnd.debian.binary-package",
        b"rpm" => "application/x-redhat-package-manager",
        b"xpi" => "application/x-xpinstall",
        b"torrent" => "application/x-bittorrent",
        // Certificates and signatures
        b"crt" | b"der" | b"pem" => "application/x-x509-ca-cert",
        b"cer" => "application/pkix-cert",
        b"crl" => "application/pkix-crl",
        b"sig" => "application/pgp-signature",
        _ => UNKNOWN,
    }
}

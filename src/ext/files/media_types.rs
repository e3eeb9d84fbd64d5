//! A file's content type, by its extension.

use crate::ConfigError;
use crate::proto::syntax::{is_header_value, is_token};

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

    pub fn of(&self, path: &str) -> &str {
        let path = path.to_ascii_lowercase();
        match self.0.iter().rfind(|(ending, _)| path.ends_with(ending)) {
            Some((_, added)) => added,
            None => built_in(path.rsplit_once('.').map_or("", |(_, extension)| extension)),
        }
    }
}

fn is_media_type(text: &str) -> bool {
    let essence = text.split(';').next().unwrap_or_default().trim_end();
    let (kind, subtype) = essence.split_once('/').unwrap_or_default();
    is_token(kind.as_bytes()) && is_token(subtype.as_bytes()) && is_header_value(text.as_bytes())
}

fn built_in(extension: &str) -> &'static str {
    match extension {
        // Pages, scripts and text
        "html" | "htm" | "shtml" => "text/html; charset=utf-8",
        "xhtml" => "application/xhtml+xml",
        "css" => "text/css; charset=utf-8",
        "js" | "mjs" | "cjs" => "text/javascript; charset=utf-8",
        "wasm" => "application/wasm",
        "txt" | "text" | "log" | "srt" | "conf" | "ini" | "diff" | "patch" => {
            "text/plain; charset=utf-8"
        }
        "md" | "markdown" => "text/markdown; charset=utf-8",
        "vtt" => "text/vtt; charset=utf-8",
        "wgsl" => "text/wgsl; charset=utf-8",
        // Data
        "csv" => "text/csv; charset=utf-8",
        "tsv" => "text/tab-separated-values; charset=utf-8",
        "ics" => "text/calendar; charset=utf-8",
        "vcf" => "text/vcard; charset=utf-8",
        "json" | "map" => "application/json",
        "jsonld" => "application/ld+json",
        "geojson" => "application/geo+json",
        "webmanifest" => "application/manifest+json",
        "xml" | "xsd" => "application/xml",
        "xsl" | "xslt" => "application/xslt+xml",
        "atom" => "application/atom+xml",
        "rss" => "application/rss+xml",
        "yaml" | "yml" => "application/yaml",
        "toml" => "application/toml",
        "gpx" => "application/gpx+xml",
        "kml" => "application/vnd.google-earth.kml+xml",
        "kmz" => "application/vnd.google-earth.kmz",
        // Images and models
        "png" => "image/png",
        "apng" => "image/apng",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "svg" => "image/svg+xml",
        "webp" => "image/webp",
        "avif" => "image/avif",
        "jxl" => "image/jxl",
        "heic" => "image/heic",
        "heif" => "image/heif",
        "tif" | "tiff" => "image/tiff",
        "bmp" => "image/bmp",
        "ico" => "image/x-icon",
        "gltf" => "model/gltf+json",
        "glb" => "model/gltf-binary",
        "stl" => "model/stl",
        "usdz" => "model/vnd.usdz+zip",
        // Fonts
        "woff" => "font/woff",
        "woff2" => "font/woff2",
        "ttf" => "font/ttf",
        "otf" => "font/otf",
        "ttc" => "font/collection",
        "eot" => "application/vnd.ms-fontobject",
        // Sound and video
        "mp3" => "audio/mpeg",
        "m4a" => "audio/mp4",
        "aac" => "audio/aac",
        "ogg" | "oga" | "opus" => "audio/ogg",
        "weba" => "audio/webm",
        "wav" => "audio/wav",
        "flac" => "audio/flac",
        "mid" | "midi" => "audio/midi",
        "m3u" => "audio/mpegurl",
        "mp4" | "m4v" => "video/mp4",
        "mov" => "video/quicktime",
        "webm" => "video/webm",
        "ogv" => "video/ogg",
        "mkv" => "video/x-matroska",
        "avi" => "video/x-msvideo",
        "mpg" | "mpeg" => "video/mpeg",
        "3gp" | "3gpp" => "video/3gpp",
        "flv" => "video/x-flv",
        "wmv" => "video/x-ms-wmv",
        "m3u8" => "application/vnd.apple.mpegurl",
        "mpd" => "application/dash+xml",
        "ts" => "video/mp2t",
        "m4s" => "video/iso.segment",
        // Documents
        "pdf" => "application/pdf",
        "epub" => "application/epub+zip",
        "rtf" => "application/rtf",
        "ps" | "eps" => "application/postscript",
        "doc" => "application/msword",
        "xls" => "application/vnd.ms-excel",
        "ppt" => "application/vnd.ms-powerpoint",
        "docx" => "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        "xlsx" => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "pptx" => "application/vnd.openxmlformats-officedocument.presentationml.presentation",
        "odt" => "application/vnd.oasis.opendocument.text",
        "ods" => "application/vnd.oasis.opendocument.spreadsheet",
        "odp" => "application/vnd.oasis.opendocument.presentation",
        "odg" => "application/vnd.oasis.opendocument.graphics",
        // Archives and packages
        "zip" => "application/zip",
        "gz" | "tgz" => "application/gzip",
        "zst" => "application/zstd",
        "xz" => "application/x-xz",
        "bz2" => "application/x-bzip2",
        "7z" => "application/x-7z-compressed",
        "rar" => "application/vnd.rar",
        "tar" => "application/x-tar",
        "jar" | "war" | "ear" => "application/java-archive",
        "apk" => "application/vnd.android.package-archive",
        "deb" => "application/vnd.debian.binary-package",
        "rpm" => "application/x-redhat-package-manager",
        "xpi" => "application/x-xpinstall",
        "torrent" => "application/x-bittorrent",
        // Certificates and signatures
        "crt" | "der" | "pem" => "application/x-x509-ca-cert",
        "cer" => "application/pkix-cert",
        "crl" => "application/pkix-crl",
        "sig" => "application/pgp-signature",
        _ => "application/octet-stream",
    }
}

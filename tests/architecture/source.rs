//! The library's files, and what each one imports.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A module's path, such as `["http", "server", "serve"]`.
pub type Module = Vec<String>;

pub struct File {
    /// Under `src/`.
    pub path: String,
    pub module: Module,
    /// Without its comments and its unit tests.
    pub code: String,
}

impl File {
    pub fn folder(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    /// Every path in it that starts at `crate` or `super`, in full.
    fn paths(&self) -> Vec<Module> {
        let code: String = self.code.split_whitespace().collect::<Vec<_>>().join(" ");
        let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
        let starts =
            starts.filter(|&(at, _)| !code[..at].ends_with("::") && !code[..at].ends_with("in "));
        starts.flat_map(|(at, _)| expand(&mut &code[at..], self.module.clone())).collect()
    }
}

/// Reads one path, or a tree of them in braces, off the front of `text`.
fn expand(text: &mut &str, mut path: Module) -> Vec<Module> {
    if let Some(inside) = text.strip_prefix('{') {
        *text = inside.trim_start();
        let mut paths = Vec::new();
        while !text.starts_with('}') {
            paths.extend(expand(text, path.clone()));
            *text = text[text.find([',', '}']).unwrap()..].trim_start_matches([',', ' ']);
        }
        *text = &text[1..];
        return paths;
    }
    let name;
    (name, *text) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap());
    match name {
        "crate" => path.clear(),
        "super" => _ = path.pop(),
        _ => path.push(name.into()),
    }
    match text.strip_prefix("::") {
        Some(rest) => {
            *text = rest;
            expand(text, path)
        }
        None => vec![path],
    }
}

pub struct Library(pub Vec<File>);

impl Library {
    pub fn read() -> Library {
        let mut library = Library(Vec::new());
        library.add(&Path::new(ROOT).join("src"));
        library
    }

    fn add(&mut self, entry: &Path) {
        if entry.ends_with("bin") || entry.ends_with("tests") {
            return;
        }
        if entry.is_dir() {
            return fs::read_dir(entry).unwrap().for_each(|it| self.add(&it.unwrap().path()));
        }
        let path = entry.strip_prefix(Path::new(ROOT).join("src")).unwrap().to_str().unwrap();
        let names = path.trim_start_matches("ext/").trim_end_matches(".rs").split('/');
        let module =
            names.filter(|name| !matches!(*name, "mod" | "lib")).map(String::from).collect();
        let text = fs::read_to_string(entry).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = lines.map(|line| line.split("// ").next().unwrap().trim_end_matches('/'));
        let code = code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>();
        self.0.push(File { path: path.into(), module, code: code.join("\n") });
    }

    /// The paths of the other files whose items `file` names.
    pub fn imports_of(&self, file: &File) -> BTreeSet<&str> {
        let homes = file.paths().into_iter().map(|path| &*self.home_of(&path).path);
        homes.filter(|&home| home != file.path).collect()
    }

    pub fn file(&self, path: &str) -> &File {
        self.0.iter().find(|file| file.path == path).unwrap()
    }

    /// The file that defines the item at `path`, behind any `use` that passes it on.
    fn home_of(&self, path: &[String]) -> &File {
        let files = self.0.iter().filter(|file| path.starts_with(&file.module));
        let file = files.max_by_key(|file| file.module.len()).unwrap();
        let Some((name, rest)) = path[file.module.len()..].split_first() else { return file };
        let uses = file.code.split("use ").skip(1).map(|it| it.replace('\n', " "));
        let mut used = uses.flat_map(|tree| expand(&mut &*tree, file.module.clone()));
        match used.find(|used| used.last() == Some(name) && !path.starts_with(used)) {
            Some(origin) => self.home_of(&[&origin, rest].concat()),
            None => file,
        }
    }
}

//! Lists the files of `dashboard/` for the binary to embed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const TYPES: [(&str, &str); 4] = [
    ("html", "text/html; charset=utf-8"),
    ("js", "text/javascript; charset=utf-8"),
    ("css", "text/css; charset=utf-8"),
    ("svg", "image/svg+xml"),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../dashboard");
    let (folder, mut table) = (Path::new("../dashboard"), String::new());
    for path in files_under(folder)? {
        let Some((_, kind)) = TYPES.iter().find(|(ending, _)| path.extension() == Some(ending.as_ref())) else {
            continue;
        };
        let mut hasher = DefaultHasher::new();
        fs::read(&path)?.hash(&mut hasher);
        let (name, etag) = (path.strip_prefix(folder)?, format!("\"{:x}\"", hasher.finish()));
        let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))");
        table += &format!("File {{ name: {name:?}, kind: {kind:?}, etag: {etag:?}, text: {text} }},\n");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("dashboard.rs"), format!("&[{table}]"))?)
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}

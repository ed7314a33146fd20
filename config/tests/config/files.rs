use std::fs;

use lanekeeper_config::Config;

use crate::{PROVIDER, documented_example, env};

/// The loaded configuration or its error, as text, with the folder's name taken out.
fn load(bytes: &[u8]) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("lanekeeper.toml");
    fs::write(&path, bytes).unwrap();
    let local = |text: String| text.replace(dir.path().to_str().unwrap(), "DIR");
    Config::load(&path, &env).map(|config| local(format!("{config:?}"))).map_err(|error| local(error.to_string()))
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let clean = load(documented_example().as_bytes()).unwrap();
    let windows = format!("\u{feff}{}", documented_example().replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load(windows.as_bytes()).unwrap(), clean);
    assert_eq!(load(&utf16).unwrap(), clean);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    for (bytes, expected) in [
        (&b"\n# caf\xe9"[..], "DIR/lanekeeper.toml: line 2 is not valid UTF-8"),
        (b"\r\n\r\n[sever]", "DIR/lanekeeper.toml, line 3: sever: unknown key"),
        (&vec![b'\n'; (16 << 20) + 1], "DIR/lanekeeper.toml: the file is larger than the limit of 16 MiB"),
    ] {
        let error = load(bytes).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    let error = Config::load("absent.toml".as_ref(), &env).unwrap_err().to_string();
    assert!(error.starts_with("absent.toml: cannot read the file"), "{error}");
}

#[test]
fn named_files_are_found_beside_the_config_and_listed_for_watching() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name: &str| dir.path().join(name);
    let text = format!(
        "server.tls = {{ cert_file = 'a.pem', key_file = 'b.pem' }}
        {PROVIDER}ca_file = 'a.pem'
        [evals.from_file]
        output_schema = 'schema.json'
        graders = [{{ kind = 'json_schema' }}]
        [evals.inline]
        output_schema = {{ type = 'object' }}
        graders = [{{ kind = 'json_schema' }}]"
    );
    for (name, text) in
        [("c.toml", &*text), ("a.pem", ""), ("b.pem", ""), ("schema.json", "\u{feff}{\"type\": \"object\"}")]
    {
        fs::write(at(name), text).unwrap();
    }
    let config = Config::load(&at("c.toml"), &env).unwrap();
    assert_eq!(config.files, ["a.pem", "b.pem", "schema.json"].map(at));
    assert_eq!(config.evals[0].graders.fingerprint(), config.evals[1].graders.fingerprint());

    fs::write(at("schema.json"), "{\n,").unwrap();
    let error = Config::load(&at("c.toml"), &env).unwrap_err();
    assert_eq!((error.line, &*error.key), (Some(6), "evals.from_file.output_schema"));
    assert!(error.cause.contains("not valid JSON") && error.cause.contains("line 2"), "{error}");
}

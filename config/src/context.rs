//! What a load takes from outside the file, and what it gathers along the way.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::document::Node;
use crate::error::{ConfigError, Result, quoted};

pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) struct Context<'a> {
    base_dir: &'a Path,
    env: Env<'a>,
    missing: Vec<ConfigError>,
    pub(crate) files: BTreeSet<PathBuf>,
    pub(crate) warnings: Vec<String>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(base_dir: &'a Path, env: Env<'a>) -> Self {
        Self { base_dir, env, missing: Vec::new(), files: BTreeSet::new(), warnings: Vec::new() }
    }

    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        self.base_dir.join(path)
    }

    /// A file that must exist, and will be watched.
    pub(crate) fn file(&mut self, node: &Node<'_>) -> Result<PathBuf> {
        let name = node.text()?;
        node.ensure(!name.contains("-----BEGIN") && !name.contains('\n'), "expected a file's name, not its contents")?;
        let path = self.resolve(name);
        node.ensure(path.is_file(), format_args!("there is no file at {}", quoted(&path.to_string_lossy())))?;
        self.files.insert(path.clone());
        Ok(path)
    }

    /// The value of the variable that `node` names. `None` means that [`Self::require_variables`] will fail.
    pub(crate) fn variable(&mut self, node: &Node<'_>) -> Result<Option<String>> {
        let name = node.text()?;
        node.ensure(
            name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_'),
            "expected the name of an environment variable, such as MY_KEY, with no `$`; the secret goes in that variable",
        )?;
        Ok(self.lookup(name, node))
    }

    pub(crate) fn lookup(&mut self, name: &str, wanted_by: &Node<'_>) -> Option<String> {
        let value = read_variable(self.env, name);
        if value.is_none() {
            // Many keys are valid variable names, so only a name in the usual style is safe to repeat.
            let is_word = |word: &str| word.len() < 16 && !word.contains(|c: char| c.is_ascii_lowercase());
            self.missing.push(if name.starts_with(|c: char| !c.is_ascii_digit()) && name.split('_').all(is_word) {
                wanted_by.error(format_args!("the environment variable {name} is unset or empty"))
            } else {
                wanted_by.error("no environment variable has this name; give the variable's name, not the secret")
            });
        }
        value
    }

    /// Reports the unset variables together, so that one more try is enough.
    pub(crate) fn require_variables(&self) -> Result<()> {
        const MAX_LISTED: usize = 100;
        match self.missing.as_slice() {
            [] => Ok(()),
            [only] => Err(only.clone()),
            all => {
                let listed: String = all.iter().take(MAX_LISTED).map(|error| format!("\n  {error}")).collect();
                let more = if all.len() > MAX_LISTED { "\n  …" } else { "" };
                let count = all.len();
                Err(ConfigError::new(None, "", format_args!("{count} settings lack their variables:{listed}{more}")))
            }
        }
    }
}

/// Trimmed, because a secret read from a file usually ends in a newline.
pub(crate) fn read_variable(env: Env<'_>, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

//! The Redis URL. No error quotes any of it, since a mistyped one can hold the password anywhere.

use std::fmt;

use percent_encoding::percent_decode_str;

use crate::error::{Result, StoreError};

#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) struct RedisUrl {
    pub(crate) tls: bool,
    pub(crate) login: Login,
    pub(crate) db: u16,
    pub(crate) topology: Topology,
}

#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) enum Topology {
    Standalone(Address),
    Sentinel { sentinels: Vec<Address>, master: String, login: Login },
}

#[derive(Default)]
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) struct Login {
    pub(crate) user: Option<String>,
    pub(crate) password: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl RedisUrl {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        parse(url).map_err(|cause| StoreError::Refused(format!("the Redis URL is not valid: {cause}")))
    }
}

type Parsed<T> = Result<T, &'static str>;

fn parse(url: &str) -> Parsed<RedisUrl> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
    let (tls, sentinel) = match scheme.to_ascii_lowercase().as_str() {
        "redis" | "valkey" => (false, false),
        "rediss" | "valkeys" => (true, false),
        "redis+sentinel" => (false, true),
        "rediss+sentinel" => (true, true),
        _ => return Err("it must start with redis://, rediss://, redis+sentinel:// or rediss+sentinel://"),
    };
    let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
    if options.contains('@') {
        return Err("write ? as %3F and @ as %40 in a password");
    }
    let (login, rest) = rest.rsplit_once('@').unwrap_or((":", rest));
    let (user, password) = login.split_once(':').ok_or("write the login as :password@ or user:password@")?;
    let login = Login { user: decoded(user)?, password: decoded(password)? };
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));

    let (topology, db) = if sentinel {
        let (master, db) = path.split_once('/').unwrap_or((path, ""));
        let master =
            decoded(master)?.ok_or("the master's name must follow the sentinels, as in host:26379/mymaster")?;
        let sentinels = hosts.split(',').map(|host| address(host, 26379)).collect::<Parsed<_>>()?;
        (Topology::Sentinel { sentinels, master, login: sentinel_login(options)? }, db)
    } else if hosts.contains(',') || !options.is_empty() {
        return Err("only a redis+sentinel:// URL takes several hosts or options after ?");
    } else {
        (Topology::Standalone(address(hosts, 6379)?), path)
    };
    let db = if db.is_empty() { 0 } else { db.parse().map_err(|_| "the database must be a number")? };
    Ok(RedisUrl { tls, login, db, topology })
}

fn sentinel_login(options: &str) -> Parsed<Login> {
    let mut login = Login::default();
    for option in options.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=') {
            Some(("sentinel_username", user)) => login.user = decoded(user)?,
            Some(("sentinel_password", password)) => login.password = decoded(password)?,
            _ => return Err("the only options are sentinel_username and sentinel_password"),
        }
    }
    Ok(login)
}

fn address(text: &str, default_port: u16) -> Parsed<Address> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => {
            (host, port.parse().map_err(|_| "a port must be a number up to 65535")?)
        }
        _ => (text, default_port),
    };
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    match ipv6 {
        Some(host) if host.parse::<std::net::Ipv6Addr>().is_ok() => Ok(Address { host: host.into(), port }),
        None if is_name => Ok(Address { host: host.into(), port }),
        _ => Err("a host must be a name, an IPv4 address or an IPv6 address in brackets"),
    }
}

fn decoded(text: &str) -> Parsed<Option<String>> {
    let text = percent_decode_str(text).decode_utf8().map_err(|_| "a %-escape is not UTF-8; write % itself as %25")?;
    Ok(Some(text.into_owned()).filter(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(host: &str, port: u16) -> Address {
        Address { host: host.into(), port }
    }

    fn login(user: Option<&str>, password: Option<&str>) -> Login {
        Login { user: user.map(Into::into), password: password.map(Into::into) }
    }

    #[test]
    fn standalone_urls_are_read() {
        for (url, tls, login, address, db) in [
            ("redis://cache\n", false, login(None, None), at("cache", 6379), 0),
            ("rediss://:p%40ss@cache:1/", true, login(None, Some("p@ss")), at("cache", 1), 0),
            ("REDIS://app:a/b+c@d:e=@[::1]/3", false, login(Some("app"), Some("a/b+c@d:e=")), at("::1", 6379), 3),
            ("valkey://[::1]:7000", false, login(None, None), at("::1", 7000), 0),
        ] {
            assert_eq!(parse(url), Ok(RedisUrl { tls, login, db, topology: Topology::Standalone(address) }), "{url}");
        }
    }

    #[test]
    fn sentinels_have_a_login_of_their_own() {
        let topology = Topology::Sentinel {
            sentinels: vec![at("a", 26379), at("b", 2)],
            master: "main".into(),
            login: login(Some("watch"), Some("s&t")),
        };
        assert_eq!(
            parse("rediss+sentinel://app:pw@a,b:2/main/4?sentinel_username=watch&sentinel_password=s%26t"),
            Ok(RedisUrl { tls: true, login: login(Some("app"), Some("pw")), db: 4, topology })
        );
    }

    #[test]
    fn a_bad_url_names_its_fault() {
        for (url, cause) in [
            ("cache:6379", "must start with"),
            ("redis://", "a host must be"),
            ("redis://::1", "a host must be"),
            ("redis://secret@cache", ":password@"),
            ("redis://:sec?ret@cache", "%3F"),
            ("redis://cache:99999", "a port"),
            ("redis://cache/main", "database"),
            ("redis://a,b", "several hosts"),
            ("redis+sentinel://a,b", "master's name"),
            ("redis+sentinel://a/main?password=secret", "only options"),
        ] {
            assert!(parse(url).unwrap_err().contains(cause), "{url}");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_escaped_password_survives(password in ".+") {
            let escaped = percent_encoding::utf8_percent_encode(&password, percent_encoding::NON_ALPHANUMERIC);
            assert_eq!(parse(&format!("redis://:{escaped}@cache")).unwrap().login.password, Some(password));
        }
    }
}

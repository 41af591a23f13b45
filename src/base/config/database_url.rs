//! `DATABASE_URL`, read as libpq reads it.

use std::{collections::BTreeMap, net::IpAddr, path::PathBuf, str::FromStr, time::Duration};

use protocol::postgres;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation, TargetSessionAttrs};

use super::{Setting, names_this_machine, password_file};

/// Where the packages of Linux distributions put the server's socket.
const SOCKET_FOLDER: &str = "/var/run/postgresql";
const PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a peer may leave data or a keep-alive probe unacknowledged.
const TCP_TIMEOUT: Duration = Duration::from_secs(10);
/// With these, `psql` fills in where a URL leads. A service is not started from the same shell, and would go elsewhere.
const DESTINATION_VARIABLES: [(&str, &str); 4] =
    [("host", "PGHOST"), ("port", "PGPORT"), ("dbname", "PGDATABASE"), ("user", "PGUSER")];

#[derive(Clone)]
pub struct DatabaseUrl {
    /// It has a port for each host, and either an address for each or none.
    pub connection: tokio_postgres::Config,
    /// How long each host may take to connect.
    pub connect_timeout: Duration,
    pub verification: Verification,
    /// `sslrootcert`: authorities to trust instead of the system's.
    pub root_certificates: Option<PathBuf>,
    pub client_certificate: Option<ClientCertificate>,
    /// `sslsni`: whether the handshake names the host.
    pub sends_name: bool,
}

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verification {
    Nothing,
    Authority,
    AuthorityAndName,
}

#[derive(Clone)]
pub struct ClientCertificate {
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl Setting for DatabaseUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let mut keys = Keys(postgres::url::keys(text)?);
        keys.require_own_destination()?;
        let mut url = Self {
            connection: tokio_postgres::Config::new(),
            connect_timeout: keys.positive("connect_timeout")?.map_or(CONNECT_TIMEOUT, seconds),
            verification: Verification::Nothing,
            root_certificates: None,
            client_certificate: None,
            sends_name: keys.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
        };
        let reaches = url.read_servers(&mut keys)?;
        url.read_tls(&mut keys, &reaches)?;
        url.read_session(&mut keys)?;
        url.read_password(&mut keys)?;
        url.read_socket(&mut keys)?;
        match keys.0.keys().next() {
            None => Ok(url),
            // Anything else may be a piece of a password.
            Some(key) if key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte)) => {
                Err(format!("has the key `{key}`, which Atoll does not support"))
            }
            Some(_) => Err("has a key that Atoll does not support".into()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Socket,
    Loopback,
    Network,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Prefer,
    /// TLS is optional, but a certificate must come from the authority.
    PreferCa,
    VerifyCa,
    VerifyFull,
}

impl DatabaseUrl {
    fn read_servers(&mut self, keys: &mut Keys) -> Result<Vec<Reach>, String> {
        let addresses: Vec<IpAddr> =
            keys.list("hostaddr").iter().map(|text| parsed("hostaddr", text)).collect::<Result<_, _>>()?;
        let mut hosts = keys.list("host");
        let ports = keys.list("port");
        if hosts.is_empty() {
            hosts.resize(addresses.len().max(1), String::new());
        }
        if ports.len() > 1 && ports.len() != hosts.len() || !addresses.is_empty() && addresses.len() != hosts.len() {
            return Err("needs one port or a port for each host, and with hostaddr an address for each".into());
        }
        let mut reaches = Vec::new();
        for (index, host) in hosts.into_iter().enumerate() {
            let address = addresses.get(index).copied();
            let host = match address {
                Some(address) if host.is_empty() || host.starts_with('/') => address.to_string(),
                None if host.is_empty() => SOCKET_FOLDER.to_owned(),
                _ => host,
            };
            reaches.push(match address.map_or_else(|| names_this_machine(&host), |address| address.is_loopback()) {
                _ if host.starts_with('/') => Reach::Socket,
                true => Reach::Loopback,
                false => Reach::Network,
            });
            let port = ports.get(index).or(ports.first()).filter(|port| !port.is_empty());
            self.connection.host(host).port(port.map_or(Ok(PORT), |port| parsed("port", port))?);
            address.map(|address| self.connection.hostaddr(address));
        }

        let (any, primary, standby) =
            (TargetSessionAttrs::Any, TargetSessionAttrs::ReadWrite, TargetSessionAttrs::ReadOnly);
        let usual = if reaches.len() > 1 { primary } else { any };
        let wanted = [
            ("any", usual),
            ("primary", primary),
            ("read-write", primary),
            ("standby", standby),
            ("read-only", standby),
        ];
        self.connection.target_session_attrs(keys.choice("target_session_attrs", &wanted)?.unwrap_or(usual));
        let orders = [("disable", LoadBalanceHosts::Disable), ("random", LoadBalanceHosts::Random)];
        keys.choice("load_balance_hosts", &orders)?.map(|order| self.connection.load_balance_hosts(order));
        Ok(reaches)
    }

    fn read_tls(&mut self, keys: &mut Keys, reaches: &[Reach]) -> Result<(), String> {
        let trusts_system = keys.0.get("sslrootcert").is_some_and(|file| file == "system");
        self.root_certificates = keys.path("sslrootcert")?.filter(|_| !trusts_system);
        self.client_certificate = match (keys.path("sslcert")?, keys.path("sslkey")?) {
            (Some(chain), Some(key)) => Some(ClientCertificate { chain, key }),
            (None, None) => None,
            _ => return Err("needs both sslcert and sslkey, or neither".into()),
        };
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        let binding = keys.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer);
        let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        keys.choice("sslnegotiation", &negotiations)?.map(|way| self.connection.ssl_negotiation(way));
        // These values ask for nothing that Atoll lacks.
        keys.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        keys.choice("sslcompression", &[("0", ())])?;
        keys.choice("ssl_min_protocol_version", &[("TLSv1.2", ())])?;

        let modes = [
            ("disable", Mode::Disable),
            ("allow", Mode::Prefer),
            ("prefer", Mode::Prefer),
            ("require", Mode::VerifyFull),
            ("verify-ca", Mode::VerifyCa),
            ("verify-full", Mode::VerifyFull),
        ];
        let has_files = self.root_certificates.is_some() || self.client_certificate.is_some();
        let mode = match keys.choice("sslmode", &modes)? {
            // PostgreSQL has no TLS on a socket.
            _ if reaches.iter().all(|&reach| reach == Reach::Socket) => Mode::Disable,
            // Anyone can get a certificate from one of the system's authorities.
            Some(Mode::VerifyCa) if self.root_certificates.is_none() => Mode::VerifyFull,
            Some(Mode::Prefer) if self.root_certificates.is_some() => Mode::PreferCa,
            Some(mode) => mode,
            // Only this machine is reached unchecked, unless the URL says so.
            None if trusts_system || reaches.contains(&Reach::Network) => Mode::VerifyFull,
            None if has_files || binding == ChannelBinding::Require => Mode::Prefer,
            None => Mode::Disable,
        };
        let (encryption, verification) = match mode {
            Mode::Disable => (SslMode::Disable, Verification::Nothing),
            Mode::Prefer => (SslMode::Prefer, Verification::Nothing),
            Mode::PreferCa => (SslMode::Prefer, Verification::Authority),
            Mode::VerifyCa => (SslMode::Require, Verification::Authority),
            Mode::VerifyFull => (SslMode::Require, Verification::AuthorityAndName),
        };
        if encryption == SslMode::Require && reaches.contains(&Reach::Socket) {
            return Err("cannot list a socket together with hosts that need TLS".into());
        }
        self.connection.ssl_mode(encryption).channel_binding(binding);
        self.verification = verification;
        Ok(())
    }

    fn read_session(&mut self, keys: &mut Keys) -> Result<(), String> {
        let connection = &mut self.connection;
        keys.take("user").map(|user| connection.user(user));
        keys.take("dbname").map(|name| connection.dbname(name));
        keys.take("options").map(|options| connection.options(options));
        let name = keys.take("application_name").or(keys.take("fallback_application_name"));
        connection.application_name(name.as_deref().unwrap_or("atoll"));
        keys.choice("client_encoding", &[("UTF8", ()), ("UTF-8", ()), ("auto", ())]).map(drop)
    }

    fn read_password(&mut self, keys: &mut Keys) -> Result<(), String> {
        let file = keys.path("passfile")?.or_else(|| variable("PGPASSFILE").map(PathBuf::from));
        let file = file.or_else(|| Some(std::env::home_dir()?.join(".pgpass")));
        let password = match (keys.take("password").or_else(|| variable("PGPASSWORD")), file) {
            (None, Some(file)) => password_file::find(&file, &self.connection, SOCKET_FOLDER)?,
            (given, _) => given,
        };
        password.map(|password| self.connection.password(password));
        Ok(())
    }

    fn read_socket(&mut self, keys: &mut Keys) -> Result<(), String> {
        let connection = self.connection.connect_timeout(self.connect_timeout);
        let milliseconds = |count: u32| Duration::from_millis(count.into());
        connection.tcp_user_timeout(keys.positive("tcp_user_timeout")?.map_or(TCP_TIMEOUT, milliseconds));
        connection.keepalives(keys.number("keepalives")? != Some(0));
        connection.keepalives_idle(keys.positive("keepalives_idle")?.map_or(TCP_TIMEOUT, seconds));
        keys.positive("keepalives_interval")?.map(|interval| connection.keepalives_interval(seconds(interval)));
        let count = keys.positive("keepalives_count")?.or(keys.positive("keepalives_retries")?);
        count.map(|count| connection.keepalives_retries(count));
        Ok(())
    }
}

/// The parts of a URL by libpq's names for them. Each is taken out as it is read.
struct Keys(BTreeMap<String, String>);

impl Keys {
    fn require_own_destination(&self) -> Result<(), String> {
        let names = |key: &str| self.0.get(key).is_some_and(|value| value.split(',').any(|part| !part.is_empty()));
        for (key, name) in DESTINATION_VARIABLES {
            let changes_nothing = |value: &str| match key {
                "host" => names("hostaddr"),
                "port" => value.parse() == Ok(PORT),
                _ => false,
            };
            if !names(key) && variable(name).is_some_and(|value| !changes_nothing(&value)) {
                return Err(format!("must name its {key}, as Atoll does not read {name}"));
            }
        }
        Ok(())
    }

    fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key).filter(|value| !value.is_empty())
    }

    fn list(&mut self, key: &str) -> Vec<String> {
        self.take(key).map_or_else(Vec::new, |list| list.split(',').map(str::to_owned).collect())
    }

    fn number(&mut self, key: &str) -> Result<Option<i32>, String> {
        self.take(key).map(|value| parsed(key, &value)).transpose()
    }

    /// Zero and less ask for the default.
    fn positive(&mut self, key: &str) -> Result<Option<u32>, String> {
        Ok(self.number(key)?.filter(|&number| number > 0).map(i32::unsigned_abs))
    }

    fn path(&mut self, key: &str) -> Result<Option<PathBuf>, String> {
        let path = self.take(key).map(|value| PathBuf::parse(&value)).transpose();
        path.map_err(|problem| format!("has an {key} that {problem}"))
    }

    fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.take(key) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value));
        chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            format!("has a value of {key} other than {}", names.join(", "))
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn parsed<T: FromStr>(key: &str, value: &str) -> Result<T, String> {
    value.trim().parse().map_err(|_| format!("has an invalid {key}"))
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

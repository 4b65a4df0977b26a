//! Signature Version 4, in headers and in presigned URLs.

use std::collections::BTreeMap;

use hmac::{Hmac, KeyInit, Mac};
use http::request::Parts;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

use crate::aws::{AwsError, Result};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Credentials that only this sandbox accepts.
#[derive(Clone, Debug)]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
    pub expires: Option<Timestamp>,
}

/// The parts of an HTTP request that a signature covers.
pub struct Message<'a> {
    pub method: &'a str,
    /// As sent, still escaped.
    pub path: &'a str,
    pub query: Vec<(String, String)>,
    /// By lower-cased name.
    pub headers: BTreeMap<String, String>,
    pub body: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn of(parts: &'a Parts, body: &'a [u8]) -> Self {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let pairs = parts.uri.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let header = |name: &http::HeaderName| {
            let values = parts.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            (name.to_string(), values.collect::<Vec<_>>().join(","))
        };
        Self {
            method: parts.method.as_str(),
            path: parts.uri.path(),
            query: pairs.map(|(name, value)| (decode(name), decode(value))).collect(),
            headers: parts.headers.keys().map(header).collect(),
            body,
        }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map(String::as_str).unwrap_or_default()
    }

    fn canonical_query(&self) -> String {
        let signed = self.query.iter().filter(|(name, _)| name != "X-Amz-Signature");
        let mut pairs: Vec<_> = signed.map(|(name, value)| (escape(name), escape(value))).collect();
        pairs.sort();
        pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
    }

    fn canonical(&self, signed_headers: &[String]) -> String {
        let path = self.path.split('/').map(escape).collect::<Vec<_>>().join("/");
        let line =
            |name: &String| format!("{name}:{}\n", self.header(name).split_whitespace().collect::<Vec<_>>().join(" "));
        let headers: String = signed_headers.iter().map(line).collect();
        let body = hex::encode(Sha256::digest(self.body));
        [self.method, &path, &self.canonical_query(), &headers, &signed_headers.join(";"), &body].join("\n")
    }
}

/// What a request says about its own signing.
pub struct Signature {
    pub access_key_id: String,
    pub session_token: Option<String>,
    pub time: Timestamp,
    pub region: String,
    pub service: String,
    pub signed_headers: Vec<String>,
    hex: String,
}

impl Signature {
    pub fn from_headers(message: &Message) -> Result<Self> {
        let fields = message.header("authorization").strip_prefix(ALGORITHM);
        let missing = || AwsError::new(403, "MissingAuthenticationToken", "Request is missing Authentication Token");
        let fields = fields.ok_or_else(missing)?.split(',').filter_map(|field| field.trim().split_once('='));
        let fields: BTreeMap<_, _> = fields.collect();
        Self::parse(|name| match name {
            "Date" => Some(message.header("x-amz-date")),
            "Security-Token" => message.headers.get("x-amz-security-token").map(String::as_str),
            _ => fields.get(name).copied(),
        })
    }

    pub fn from_query(query: &BTreeMap<&str, &str>) -> Result<Self> {
        let is_version_4 = query.get("X-Amz-Algorithm") == Some(&ALGORITHM);
        Self::parse(|name| query.get(format!("X-Amz-{name}").as_str()).copied().filter(|_| is_version_4))
    }

    pub fn check_age(&self) -> Result<()> {
        if Timestamp::now().duration_since(self.time).abs() > SignedDuration::from_mins(5) {
            return Err(AwsError::new(403, "SignatureDoesNotMatch", format!("Signature expired: {}", self.time)));
        }
        Ok(())
    }

    pub fn verify(&self, message: &Message, secret: &str) -> Result<()> {
        if self.compute(message, secret) != self.hex {
            let message = "The request signature we calculated does not match the signature you provided.";
            return Err(AwsError::new(403, "SignatureDoesNotMatch", message));
        }
        Ok(())
    }

    fn parse<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        let parse = || {
            let credential: Vec<_> = field("Credential")?.split('/').collect();
            let [access_key_id, _, region, service, "aws4_request"] = credential[..] else { return None };
            let time = jiff::civil::DateTime::strptime(TIME_FORMAT, field("Date")?).ok()?;
            let signed_headers: Vec<String> = field("SignedHeaders")?.split(';').map(Into::into).collect();
            signed_headers.iter().find(|name| *name == "host")?;
            Some(Self {
                access_key_id: access_key_id.into(),
                session_token: field("Security-Token").map(Into::into),
                time: Offset::UTC.to_timestamp(time).ok()?,
                region: region.into(),
                service: service.into(),
                signed_headers,
                hex: field("Signature")?.into(),
            })
        };
        parse().ok_or_else(|| AwsError::new(400, "IncompleteSignature", "The request's signature is malformed."))
    }

    fn scope(&self) -> String {
        format!("{}/{}/{}/aws4_request", self.time.strftime("%Y%m%d"), self.region, self.service)
    }

    fn compute(&self, message: &Message, secret: &str) -> String {
        let digest = hex::encode(Sha256::digest(message.canonical(&self.signed_headers)));
        let scope = self.scope();
        let to_sign = format!("{ALGORITHM}\n{}\n{scope}\n{digest}", self.time.strftime(TIME_FORMAT));
        hex::encode(scope.split('/').chain([to_sign.as_str()]).fold(
            format!("AWS4{secret}").into_bytes(),
            |key, part| {
                let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes keys of any length");
                mac.chain_update(part).finalize().into_bytes().to_vec()
            },
        ))
    }
}

/// The query string that signs this message and all its headers.
pub fn presign(
    mut message: Message,
    credentials: &Credentials,
    region: &str,
    service: &str,
    time: Timestamp,
) -> String {
    let signature = Signature {
        access_key_id: credentials.access_key_id.clone(),
        session_token: credentials.session_token.clone(),
        time,
        region: region.into(),
        service: service.into(),
        signed_headers: message.headers.keys().cloned().collect(),
        hex: String::new(),
    };
    let fields = [
        ("Algorithm", Some(ALGORITHM.into())),
        ("Credential", Some(format!("{}/{}", signature.access_key_id, signature.scope()))),
        ("Date", Some(time.strftime(TIME_FORMAT).to_string())),
        ("Security-Token", signature.session_token.clone()),
        ("SignedHeaders", Some(signature.signed_headers.join(";"))),
    ];
    message.query.extend(fields.into_iter().filter_map(|(name, value)| Some((format!("X-Amz-{name}"), value?))));
    let hex = signature.compute(&message, &credentials.secret_access_key);
    format!("{}&X-Amz-Signature={hex}", message.canonical_query())
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

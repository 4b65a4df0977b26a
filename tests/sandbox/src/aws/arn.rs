//! Taking ARNs apart. Text that is no ARN yields empty parts.

fn part(arn: &str, index: usize) -> &str {
    arn.splitn(6, ':').nth(index).unwrap_or_default()
}

pub fn partition(arn: &str) -> &str {
    part(arn, 1)
}

pub fn account(arn: &str) -> &str {
    part(arn, 4)
}

/// The last segment: a role's name without its path.
pub fn name(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or_default()
}

pub fn is_role(arn: &str) -> bool {
    part(arn, 5).starts_with("role/")
}

/// The ARN by which STS knows a session of a role.
pub fn session(role_arn: &str, session_name: &str) -> String {
    format!("arn:{}:sts::{}:assumed-role/{}/{session_name}", partition(role_arn), account(role_arn), name(role_arn))
}

pub fn session_name(arn: &str) -> Option<&str> {
    Some(part(arn, 5).strip_prefix("assumed-role/")?.split_once('/')?.1)
}

/// The ARN that the authenticator looks up for a caller: a role has no path there, and a user keeps its own.
pub fn canonical(arn: &str) -> String {
    let role = match part(arn, 5).split_once('/') {
        Some(("assumed-role", rest)) => rest.split('/').next().unwrap_or_default(),
        Some(("role", _)) => name(arn),
        _ => return arn.to_owned(),
    };
    format!("arn:{}:iam::{}:role/{role}", partition(arn), account(arn))
}

/// One spelling for all the ways to write a principal.
pub fn key(principal: &str) -> String {
    canonical(&principal.to_lowercase())
}

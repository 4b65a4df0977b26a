//! Who someone is to a cluster.

pub const WINDOWS_GROUP: &str = "eks:kube-proxy-windows";
const EC2_NAME: &str = "{{EC2PrivateDNSName}}";

/// A Kubernetes user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub username: String,
    pub groups: Vec<String>,
}

impl Identity {
    pub fn new(username: &str, groups: &[&str]) -> Self {
        Self { username: username.into(), groups: groups.iter().map(ToString::to_string).collect() }
    }

    /// The mapping of a role of Linux nodes.
    pub fn ec2_node() -> Self {
        Self::new(&format!("system:node:{EC2_NAME}"), &["system:bootstrappers", "system:nodes"])
    }

    /// The mapping of a role of Windows nodes.
    pub fn windows_node() -> Self {
        let mut identity = Self::ec2_node();
        identity.groups.push(WINDOWS_GROUP.into());
        identity
    }

    /// The mapping of a Fargate profile's role.
    pub fn fargate_node() -> Self {
        Self::new("system:node:{{SessionName}}", &["system:bootstrappers", "system:nodes", "system:node-proxier"])
    }

    /// Whether this mapping lets a kubelet on EC2 sign in under its node's name.
    pub fn is_ec2_node(&self) -> bool {
        self.username == Self::ec2_node().username && self.has_group("system:nodes")
    }

    pub fn has_group(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    /// Fills in the templates. `None` if one needs an instance, and the session is not named after one.
    pub(crate) fn expand(self, session: &Session) -> Option<Self> {
        let fill = |template: &String| {
            let dns_name = if template.contains(EC2_NAME) { session.dns_name.as_deref()? } else { "" };
            Some(
                template
                    .replace(EC2_NAME, dns_name)
                    .replace("{{AccountID}}", session.account)
                    .replace("{{SessionName}}", &session.name.replace('@', "-"))
                    .replace("{{SessionNameRaw}}", session.name)
                    .replace("{{AccessKeyID}}", session.access_key_id),
            )
        };
        Some(Self { username: fill(&self.username)?, groups: self.groups.iter().map(fill).collect::<Option<_>>()? })
    }
}

/// What the templates of a mapping are filled in from.
pub struct Session<'a> {
    pub account: &'a str,
    pub name: &'a str,
    pub access_key_id: &'a str,
    pub dns_name: Option<String>,
}

/// Who wrote a revision of aws-auth, or changed an access entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Writer {
    Operator,
    Eks,
    /// Anyone else, by Kubernetes username.
    Other(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    const SESSION: Session = Session { account: "1", name: "mei@example.com", access_key_id: "AKIA", dns_name: None };

    #[test]
    fn known_templates_are_filled_in_and_others_stay() {
        let mapped = Identity::new("{{AccountID}}:{{SessionName}}", &["{{SessionNameRaw}}", "{{sessionName}}"]);
        let expected = Identity::new("1:mei-example.com", &["mei@example.com", "{{sessionName}}"]);
        assert_eq!(mapped.expand(&SESSION), Some(expected));
    }

    #[test]
    fn a_node_mapping_admits_only_instances() {
        assert_eq!(Identity::ec2_node().expand(&SESSION), None);
    }
}

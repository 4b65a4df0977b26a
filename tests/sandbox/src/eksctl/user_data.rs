//! User data in the forms that eksctl writes. The scripts do what eksctl's do, under the same names.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::Blueprint;
use crate::aws::ec2::Family;
use crate::aws::eks::Cluster;
use crate::aws::eks::user_data::{Registration, node_config, user_data_of_eks};

const BOUNDARY: &str = "3f1c6a0e9b7d48c2a5e4f6d8b0c1a2e3d4f5061728394a5b6c7d8e9f0a1b";
const SHELL_PART: &str = "Content-Type: text/x-shellscript\r\nContent-Type: charset=\"us-ascii\"";
const SCRIPTS: &str = "/var/lib/cloud/scripts/eksctl";
const LOCK_FILE: &str = "#!/bin/bash\n\nset -o errexit\n\ntouch /run/xtables.lock\n";
const HELPER: &str = r#"#!/bin/bash
source /etc/eksctl/kubelet.env
NODE_LABELS="$NODE_LABELS,node-lifecycle=$(imds /latest/meta-data/instance-life-cycle)"
NODE_LABELS="$NODE_LABELS,alpha.eksctl.io/instance-id=$(imds /latest/meta-data/instance-id)"
KUBELET_EXTRA_ARGS="--node-labels=$NODE_LABELS --register-with-taints=$NODE_TAINTS"
KUBELET_CONFIG=/etc/kubernetes/kubelet/kubelet-config.json
"#;

impl Blueprint<'_> {
    pub(super) fn user_data(&self) -> Result<Vec<u8>> {
        Ok(match self.image.family {
            Family::AmazonLinux2023 => self.for_nodeadm()?.into(),
            Family::AmazonLinux2 if self.group.is_managed => self.for_managed_script().into(),
            Family::AmazonLinux2 | Family::Ubuntu => self.cloud_config()?,
            Family::Bottlerocket => self.settings()?.into(),
            Family::Windows => self.powershell().into(),
        })
    }

    fn for_nodeadm(&self) -> Result<String> {
        let commands = self.group.pre_bootstrap_commands.iter().map(|command| format!("#!/bin/bash\n{command}"));
        let mut parts: Vec<_> = [LOCK_FILE.to_owned()].into_iter().chain(commands).map(|it| (SHELL_PART, it)).collect();
        let registration = self.registration();
        let mut config: Value = serde_json::from_str(&node_config(
            self.cluster,
            &self.cluster.certificate_authority(),
            &registration.flags(),
            registration.max_pods,
        ))?;
        // Go writes out what is empty.
        config["metadata"] = json!({"creationTimestamp": null});
        let spec = &mut config["spec"];
        (spec["containerd"], spec["instance"]) = (json!({}), json!({"localStorage": {}}));
        if self.boots_itself() {
            spec["kubelet"]["config"]["clusterDNS"] = json!([self.cluster.dns_address()]);
        } else {
            (spec["cluster"], spec["kubelet"]) = (json!({}), json!({"config": {"maxPods": registration.max_pods}}));
        }
        if self.boots_itself() || registration.max_pods.is_some() {
            parts.push(("Content-Type: application/node.eks.aws", serde_norway::to_string(&config)?));
        }
        Ok(multipart(&parts))
    }

    fn for_managed_script(&self) -> String {
        let limit = self.group.max_pods.map(|pods| {
            let edit = format!(r#"s/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS="$2 --max-pods={pods}"/"#);
            format!("#!/bin/sh\nset -ex\nsed -i '{edit}' /etc/eks/bootstrap.sh")
        });
        let scripts = self.group.pre_bootstrap_commands.iter().cloned().chain(limit);
        multipart(&scripts.map(|script| (SHELL_PART, script)).collect::<Vec<_>>())
    }

    /// Compressed, with the settings in a file that the scripts read.
    fn cloud_config(&self) -> Result<Vec<u8>> {
        let (name, restart) = match self.image.family {
            Family::Ubuntu => ("ubuntu", "snap restart kubelet-eks"),
            _ => ("al2", "systemctl restart kubelet"),
        };
        let limit = if self.group.max_pods.is_some() { " --max-pods=$MAX_PODS" } else { "" };
        let script = format!(
            r#"#!/bin/bash
set -o errexit
source {SCRIPTS}/bootstrap.helper.sh
/etc/eks/bootstrap.sh "$CLUSTER_NAME" --apiserver-endpoint "$API_SERVER_URL" --b64-cluster-ca "$B64_CLUSTER_CA" \
  --dns-cluster-ip "$CLUSTER_DNS" --kubelet-extra-args "$KUBELET_EXTRA_ARGS{limit}"
jq -s '.[0] * .[1]' "$KUBELET_CONFIG" /etc/eksctl/kubelet-extra.json > /tmp/kubelet.json
mv /tmp/kubelet.json "$KUBELET_CONFIG"
{restart}
"#
        );
        let (helper, own) = (format!("{SCRIPTS}/bootstrap.helper.sh"), format!("{SCRIPTS}/bootstrap.{name}.sh"));
        let files = [
            ("/etc/eksctl/kubelet-extra.json", "{}", "0644"),
            ("/etc/eksctl/kubelet.env", &*self.environment(), "0644"),
            (&*helper, HELPER, "0755"),
            (&*own, &*script, "0755"),
        ]
        .map(|(path, text, mode)| json!({"path": path, "content": text, "owner": "root:root", "permissions": mode}));
        let commands = self.group.pre_bootstrap_commands.iter().map(|command| json!(["/bin/bash", "-c", command]));
        let commands: Value = commands.chain([json!([helper]), json!([own])]).collect();
        let config = serde_norway::to_string(&json!({"packages": null, "runcmd": commands, "write_files": files}))?;
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        write!(packed, "#cloud-config\n{config}")?;
        Ok(packed.finish()?)
    }

    fn environment(&self) -> String {
        let Registration { labels, taints, max_pods } = self.registration();
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let variables = [
            ("CLUSTER_NAME", self.cluster.name.clone()),
            ("API_SERVER_URL", self.cluster.endpoint.clone()),
            ("B64_CLUSTER_CA", self.cluster.certificate_authority()),
            ("CLUSTER_DNS", self.cluster.dns_address()),
            ("CONTAINER_RUNTIME", "containerd".into()),
            ("NODE_LABELS", labels.join(",")),
            ("NODE_TAINTS", taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")),
        ];
        let variables = variables.into_iter().chain(max_pods.map(|pods| ("MAX_PODS", pods.to_string())));
        variables.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("\n")
    }

    fn settings(&self) -> Result<String> {
        if self.boots_itself() {
            return Ok(user_data_of_eks(
                Family::Bottlerocket,
                self.cluster,
                &self.cluster.certificate_authority(),
                &self.registration(),
            ));
        }
        let kubernetes = self.group.max_pods.map_or(json!({}), |pods| json!({"max-pods": pods}));
        Ok(toml::to_string(&json!({"settings": {"kubernetes": kubernetes}}))?)
    }

    fn powershell(&self) -> String {
        let mut lines = self.group.pre_bootstrap_commands.clone();
        if self.boots_itself() {
            let Cluster { name, endpoint, .. } = self.cluster;
            let certificate_authority = self.cluster.certificate_authority();
            let script = r#"[string]$EKSBootstrapScriptFile = "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1""#;
            lines.insert(0, script.into());
            lines.push(format!(
                "& $EKSBootstrapScriptFile -EKSClusterName {name:?} -APIServerEndpoint {endpoint:?} -Base64ClusterCA \
                 {certificate_authority:?} -ServiceCIDR {:?} -KubeletExtraArgs {:?} 3>&1 4>&1 5>&1 6>&1",
                self.cluster.service_cidr(),
                self.registration().command_line(),
            ));
        }
        if lines.is_empty() { String::new() } else { format!("<powershell>\n{}\n</powershell>", lines.join("\n")) }
    }
}

/// As Go writes one, from each part's headers and body. Nothing, if there are no parts.
fn multipart(parts: &[(&str, String)]) -> String {
    if parts.is_empty() {
        return String::new();
    }
    let parts: Vec<_> =
        parts.iter().map(|(headers, body)| format!("--{BOUNDARY}\r\n{headers}\r\n\r\n{body}\r\n")).collect();
    let head = format!("MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary={BOUNDARY}\r\n\r\n");
    format!("{head}{}--{BOUNDARY}--\r\n", parts.concat())
}

//! Reaching the management cluster as kubectl would, and saying why that failed.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow, bail};
use clap::{Args, ValueHint};
use drover_crds::{NodeGroup, validation};
use kube::api::{ListParams, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, Resource};

use drover_controller::kubernetes::{self, Decode, describe};

#[derive(Args)]
#[command(next_help_heading = "Management cluster")]
pub struct Flags {
    /// The kubeconfig file. [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context. [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace. [default: the context's]
    #[arg(short, long, global = true, value_parser = namespace_name)]
    namespace: Option<String>,
}

pub struct Management {
    client: Client,
    place: Place,
}

/// Where the command looked, for its errors.
struct Place {
    server: String,
    namespace: String,
}

impl Flags {
    pub async fn connect(&self) -> Result<Management> {
        let config = self.config().await?;
        let place = Place { server: config.cluster_url.to_string(), namespace: config.default_namespace.clone() };
        let client = Client::try_from(config).context("cannot use the management cluster's kubeconfig")?;
        Ok(Management { client, place })
    }

    /// For a command that reaches no cluster, and so must work without a kubeconfig too.
    pub fn namespace(&self) -> Result<String> {
        if let Some(namespace) = &self.namespace {
            return Ok(namespace.clone());
        }
        let config = match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Err(_) if self.kubeconfig.is_none() && self.context.is_none() => Kubeconfig::default(),
            read => {
                read.map_err(|error| anyhow!("cannot read the kubeconfig ({error}); give the namespace with -n"))?
            }
        };
        let name = self.context.as_ref().or(config.current_context.as_ref());
        let context = config.contexts.iter().find(|context| Some(&context.name) == name);
        if let (Some(name), None) = (&self.context, context) {
            bail!("the kubeconfig has no context {name}; `kubectl config get-contexts` lists them");
        }
        let namespace = context.and_then(|it| it.context.as_ref()?.namespace.clone());
        Ok(namespace.filter(|it| !it.is_empty()).unwrap_or_else(|| "default".into()))
    }

    pub async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await }.await
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await,
            // Only when nothing was asked for by name may a pod's own cluster stand in.
            (None, None) => Config::from_kubeconfig(&options).await.or_else(|error| Config::incluster().or(Err(error))),
        };
        let mut config = config.map_err(|error| {
            anyhow!("cannot find the management cluster ({error}); check KUBECONFIG, --kubeconfig and --context")
        })?;
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config)
    }
}

impl Management {
    pub fn namespace(&self) -> &str {
        &self.place.namespace
    }

    pub fn groups(&self) -> Api<NodeGroup> {
        Api::namespaced(self.client.clone(), self.namespace())
    }

    pub fn groups_everywhere(&self) -> Api<NodeGroup> {
        Api::all(self.client.clone())
    }

    /// Every resource of a kind, in every namespace.
    pub async fn all<K: Resource<DynamicType = ()> + Decode>(&self) -> Result<Vec<K>> {
        let api = Api::all(self.client.clone());
        kubernetes::list(&api, ListParams::default(), Some).await.map_err(|error| self.explain(&error))
    }

    pub fn explain(&self, error: &kube::Error) -> Error {
        self.place.explain(error)
    }
}

impl Place {
    fn explain(&self, error: &kube::Error) -> Error {
        let (Self { server, namespace }, cause) = (self, describe(error));
        let status = match error {
            kube::Error::Api(status) => status,
            kube::Error::SerdeError(_) => {
                return anyhow!(
                    "cannot read the answer of {server} ({cause}); use the drover of the operator's version"
                );
            }
            _ => return anyhow!("cannot reach {server} ({cause}); check the network, --kubeconfig and --context"),
        };
        // A 404 names the object only if its kind exists.
        let object = status.details.as_ref().map(|details| &details.name).filter(|name| !name.is_empty());
        match (status.code, object) {
            (404, Some(name)) => anyhow!(
                "there is no node group {name} in namespace {namespace}; `drover status -A` lists them all, and -n \
                 chooses the namespace"
            ),
            (404, None) => anyhow!(
                "Drover's CRDs are not installed at {server}; choose the management cluster with --context, or run \
                 `drover crds | kubectl apply --server-side -f -`"
            ),
            (401, _) => {
                anyhow!("{server} does not accept your credentials; sign in again, or choose another --context")
            }
            (403, _) => anyhow!("{cause}; ask for that right, or choose another namespace or --context"),
            _ => anyhow!("{server} failed the request: {cause}"),
        }
    }
}

/// The field manager is not the operator's, and not one of kubectl's, whose fields Flux removes.
pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some("drover-cli".into()), ..PatchParams::default() }
}

/// Names go into URLs and selectors as they are.
pub fn object_name(text: &str) -> Result<String, &'static str> {
    let is_word = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    let is_valid = text.starts_with(is_word) && text.chars().all(|it| is_word(it) || matches!(it, '-' | '.'));
    is_valid.then(|| text.into()).ok_or("give a bare name, of lower-case letters, digits, '-' and '.'")
}

fn namespace_name(text: &str) -> Result<String, &'static str> {
    validation::is_namespace(text).then(|| text.into()).ok_or("give up to 63 lower-case letters, digits and '-'")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn explained(status: Value) -> String {
        let place = Place { server: "https://management/".into(), namespace: "platform".into() };
        place.explain(&kube::Error::Api(serde_json::from_value(status).unwrap())).to_string()
    }

    #[test]
    fn a_missing_group_is_told_from_missing_crds() {
        let no_group = explained(json!({"code": 404, "details": {"name": "workers", "kind": "nodegroups"}}));
        assert!(no_group.starts_with("there is no node group workers in namespace platform;"), "{no_group}");
        for no_crds in [json!({"code": 404}), json!({"code": 404, "details": {}})] {
            assert!(explained(no_crds).starts_with("Drover's CRDs are not installed at https://management/;"));
        }
    }

    #[test]
    fn a_name_that_would_change_the_url_is_refused() {
        assert_eq!(object_name("gpu-2.large").as_deref(), Ok("gpu-2.large"));
        for name in ["", "..", "platform/workers", "a?watch=1", "a,b", "Workers"] {
            assert!(object_name(name).is_err(), "{name}");
        }
    }
}

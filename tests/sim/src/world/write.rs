//! What the operator can send.

use std::collections::BTreeMap;
use std::fmt;

use drover_controller::aws::Sizes;
use drover_core::access::entries::EntryWrite;
use drover_crds::keys;

use crate::api_server::Request;
use crate::history::Service;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Server {
    Management,
    /// The management cluster of a second installation.
    Rival,
    Workload,
    /// A further workload cluster, by its number.
    Neighbour(usize),
}

#[derive(Clone, Debug)]
pub enum Write {
    Kubernetes(Server, Request),
    Aws(AwsWrite),
}

type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub enum AwsWrite {
    CreateStack {
        name: String,
        template: String,
        tags: Tags,
        token: String,
    },
    UpdateStack {
        id: String,
        template: String,
        tags: Option<Tags>,
        token: String,
    },
    LiftProtection(String),
    DeleteStack(String),
    ResizeManagedGroup(String, Sizes),
    Resize(String, Sizes),
    Suspend(String, Vec<String>),
    Resume(String, Vec<String>),
    Tag(String, Tags),
    Untag(String, Vec<String>),
    Terminate(String),
    /// It keeps the size.
    Replace(String),
    PutHook(String),
    DeleteHook(String),
    Heartbeat(String),
    /// With the hook's name and the instance's id.
    CompleteHook(String, String),
    Entry(EntryWrite),
}

impl Server {
    /// That of the EKS cluster `dev`, or of `fleet0`, `fleet1` and so on.
    pub fn of_cluster(name: &str) -> Self {
        name.strip_prefix("fleet").map_or(Self::Workload, |number| Self::Neighbour(number.parse().unwrap()))
    }

    pub fn service(self, request: &Request) -> Service {
        match (self, request.path.resource.as_str()) {
            (Self::Management | Self::Rival, _) => Service::Management,
            (_, "configmaps" | "leases") => Service::Access,
            _ => Service::Nodes,
        }
    }
}

impl Write {
    /// One that is refused changes nothing, and is rightly asked for again and again.
    pub fn is_eviction(&self) -> bool {
        matches!(self, Self::Kubernetes(_, request) if request.subresource == "eviction")
    }

    /// It changes no data, and makes a former process's late write fail.
    pub fn is_fence(&self) -> bool {
        let Self::Kubernetes(Server::Workload, request) = self else { return false };
        request.body.get("data").is_none() && request.body["metadata"]["annotations"].get(keys::FENCED).is_some()
    }

    pub fn service(&self) -> Service {
        match self {
            Self::Kubernetes(server, request) => server.service(request),
            Self::Aws(AwsWrite::Entry(_)) => Service::Access,
            Self::Aws(_) => Service::Aws,
        }
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubernetes(Server::Workload, request) => {
                let body = &request.body;
                write!(f, "{request} {}", body.get("data").unwrap_or(body))
            }
            // The story tells the other kinds' statuses in brief.
            Self::Kubernetes(_, request) if request.path.resource == "workloadclusters" => {
                write!(f, "{request} {}", request.body)
            }
            Self::Kubernetes(_, request) => request.fmt(f),
            Self::Aws(AwsWrite::CreateStack { name, .. }) => write!(f, "CreateStack({name})"),
            Self::Aws(AwsWrite::UpdateStack { id, .. }) => write!(f, "UpdateStack({id})"),
            Self::Aws(AwsWrite::Tag(group, _)) => write!(f, "Tag({group})"),
            Self::Aws(write) => write!(f, "{write:?}"),
        }
    }
}

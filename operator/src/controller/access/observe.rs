use drover_core::access::{Arn, Data, Ledger, Standing, salvage};

use crate::controller::cluster::Session;
use crate::controller::fault::Fault;
use crate::workload::config_maps::{AWS_AUTH, LEDGER, Stored};

pub struct Live {
    pub aws_auth: Stored,
    pub ledger: Stored,
    pub salvage: Stored,
}

impl Live {
    pub async fn read(session: &Session) -> Result<Self, Fault> {
        let read = |name| Stored::read(&session.client, name);
        let all = tokio::try_join!(read(AWS_AUTH), read(LEDGER), read(salvage::CONFIG_MAP));
        let (aws_auth, ledger, salvage) = all.map_err(|error| session.fault(&error))?;
        Ok(Self { aws_auth, ledger, salvage })
    }

    /// The resource versions that writing has made.
    pub fn written(&self) -> Vec<String> {
        [&self.aws_auth, &self.ledger, &self.salvage].into_iter().flat_map(|map| map.written.clone()).collect()
    }
}

/// For a node group that is about to rely on its roles' grants, or whose nodes are missing.
pub async fn read_standing(session: &Session, roles: &[Arn]) -> Result<Standing, Fault> {
    let read = async |name| Stored::read(&session.client, name).await.map_err(|error| session.fault(&error));
    let ledger = Ledger::read(&read(LEDGER).await?.data)?;
    let ignores_aws_auth = !session.cluster.reads_aws_auth();
    let aws_auth = if ignores_aws_auth { Data::new() } else { read(AWS_AUTH).await?.data };
    let sightings = session.site.account().role_sightings(&session.cluster, &ledger, roles).await?;
    let standing = Standing { ledger, aws_auth, sightings, ignores_aws_auth };
    for role in standing.sightings.keys().filter(|role| standing.is_news(role)) {
        session.signals.doubt_entry(role.clone());
    }
    Ok(standing)
}
